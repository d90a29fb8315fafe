#include "tidegate/gateway/include_options.hpp"

#include "tidegate/routing/match.hpp"

namespace tidegate::gateway {

namespace {

std::string checked_glob(std::string_view text) {
  if (text.empty()) throw config::Invalid("cannot be empty");
  if (config::Glob::has_wildcard(text) && (contains(text, "{") || contains(text, "\\")))
    throw config::Invalid(
        "a glob has no {braces} or backslashes; write folders with /, and list several globs");
  if (config::Glob::has_wildcard(text) && text.ends_with('/'))
    throw config::Invalid("names folders; add the files in them, as in teams/*/*.yaml");
  return std::string(text);
}

}  // namespace

void IncludeOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.require("files", files, OneOrMore(Checked(checked_glob)),
                 "A file, or a glob, from this file's folder.");
  fields.add("hosts", hosts, non_empty_list(Checked(routing::checked_host)),
             "The routes of these files may match only these hosts.");
  fields.add("prefixes", prefixes, non_empty_list(Checked(routing::checked_prefix)),
             "The routes of these files may match only under these prefixes.");
  fields.add(
      "may_skip", may_skip, Optional{Boolean{}},
      "Whether they may skip or replace top-level filters. By default, only without hosts and prefixes.");
  if (!fields.checking()) return;
  place = fields.place();
  is_assumed = fields.is_assumed("hosts") || fields.is_assumed("prefixes");
  for (const std::string& pattern : files)
    sources.push_back(
        std::make_shared<FileSource>(Glob{fields.reader().documents()[place.at.document].folder, pattern}));
}

}  // namespace tidegate::gateway
