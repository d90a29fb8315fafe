#include "filter_list.hpp"

#include <algorithm>
#include <map>

#include "tidegate/http/headers.hpp"
#include "tidegate/http/value_template.hpp"

namespace tidegate::embedded {
const std::map<std::string_view, std::string_view>& import_scripts();
}

namespace tidegate::importers {

namespace {

/// As the name of a header, or as what one is renamed or copied to.
bool mentions(const Yaml& edits, std::string_view name) {
  return std::ranges::any_of(edits.entries(), [&](const Yaml::Entry& verb) {
    return std::ranges::any_of(verb.second.entries(), [&](const Yaml::Entry& edit) {
      return iequals(edit.first, name) || iequals(edit.second.text(), name);
    });
  });
}

}  // namespace

void FilterList::edit(std::string_view type, std::string_view verb, const std::string& name, Yaml value) {
  const auto can_join = [&](const Filter& last) {
    return last.type == type && last.scope == scope && last.is_global == is_global &&
           !mentions(last.options, name) &&
           !((verb == "rename" || verb == "copy") && mentions(last.options, value.text()));
  };
  if (filters.empty() || !can_join(filters.back())) add(std::string(type));
  Yaml& options = filters.back().options;
  if (verb != "remove") return options.set(verb, name, std::move(value));
  options.add(verb, name);
}

void FilterList::add_script(std::string_view file, Yaml config) {
  add("lua", Yaml::map({{"config", std::move(config)}, {"code", embedded::import_scripts().at(file)}}));
}

bool is_editable_header(std::string_view name) {
  return (http::set_of(http::field_of(name)) & (http::framing_fields | http::set_of(http::Field::host))) == 0;
}

void expect_no_placeholder(std::string_view text, Origin at) {
  const http::ValueTemplate value(text, {});
  for (const http::ValueTemplate::Part& part : value.parts()) {
    if (part.kind != http::ValueTemplate::Part::Kind::text)
      throw Unsupported(at, fmt::format("the text {{{}}} would be taken for a placeholder", part.text));
  }
}

}  // namespace tidegate::importers
