#include "kong_match.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "patterns.hpp"
#include "tidegate/http/headers.hpp"
#include "tidegate/routing/pattern.hpp"
#include "variables.hpp"

namespace tidegate::importers {

using routing::Pattern;

namespace {

/// `hosts` takes neither a port nor a wildcard at the end.
std::string host_regex(const std::vector<std::string>& hosts) {
  std::vector<std::string> alternatives;
  for (const std::string_view host : hosts) {
    const std::size_t colon =
        std::min(host.find(':', host.starts_with('[') ? host.find(']') : 0), host.size());
    const std::string port(host.substr(colon));
    std::string regex;
    for (const char c : host.substr(0, colon)) regex += c == '*' ? "[^:]+" : Pattern::quote({&c, 1});
    const bool is_default_port = port == ":80" || port == ":443";
    regex += port.empty() ? "(:[0-9]+)?" : is_default_port ? fmt::format("({})?", port) : port;
    alternatives.push_back(std::move(regex));
  }
  return fmt::format("(?i){}", fmt::join(alternatives, "|"));
}

Yaml header_condition(const Value& header, Model& model) {
  const std::vector<std::string> values = header.texts();
  if (values.size() == 1 && !values.front().starts_with("~*") &&
      (http::names_credential(header.name) || has_variables(values.front())))
    return model.hide_if_credential(header.name, with_shell_variables(values.front()), header.at);
  std::vector<std::string> alternatives;
  for (const std::string& value : header.fixed_texts())
    alternatives.push_back(value.starts_with("~*") ? unanchored(value.substr(2)) : Pattern::quote(value));
  return Yaml::map(
      {{"regex", model.hide_regex_if_credential(
                     header.name, fmt::format("(?i){}", fmt::join(alternatives, "|")), header.at)}});
}

void read_hosts(const Layers& route, KongMatch& common) {
  std::vector<std::string> hosts;
  for (const Value* host : route["hosts"].items()) hosts.push_back(kong_text_with_variables(*host));
  const auto needs_regex = [](const std::string& host) {
    return host.ends_with('*') || find_in_text(host, ":") != std::string::npos;
  };
  if (std::ranges::none_of(hosts, needs_regex)) return common.conditions.set("hosts", hosts);
  if (std::ranges::any_of(hosts, has_variables))
    throw Unsupported(route["hosts"].at,
                      "a host with a variable cannot stand beside one with a port or a final wildcard");
  common.conditions.set("headers", "Host", Yaml::map({{"regex", host_regex(hosts)}}));
}

void read_peers(const Layers& route, KongMatch& common) {
  for (const std::string_view key : {"snis", "destinations"}) {
    if (!route[key].is_empty())
      common.notes.close(route[key].at, fmt::format("a route cannot match by {}", key));
  }
  Yaml clients;
  for (const Value* source : route["sources"].items()) {
    if ((*source)["port"]) throw Unsupported(source->at, "a route cannot match by the client's port");
    clients.add((*source)["ip"].text());
  }
  common.conditions.set("clients", clients);
}

/// Kong 3 puts a "^" before a regex without grouping it.
std::string with_later_alternatives_unanchored(std::string_view regex) {
  return fmt::to_string(fmt::join(outer_alternatives(regex), "|.*?"));
}

/// Before 3.0, any character but these made a path a regex.
bool looks_like_regex(std::string_view path) {
  return !std::ranges::all_of(path, [](char c) { return is_alnum(c) || contains(".-_~/%", {&c, 1}); });
}

}  // namespace

std::string unanchored(std::string_view regex) {
  if (has_outer_alternatives(regex)) return fmt::format(".*(?:{}).*", regex);
  const bool starts = regex.starts_with('^');
  const bool ends = ends_anchored(regex);
  regex = regex.substr(starts ? 1 : 0, regex.size() - (starts ? 1 : 0) - (ends ? 1 : 0));
  return fmt::format("{}{}{}", starts ? "" : ".*", regex, ends || regex.ends_with("/.*") ? "" : ".*");
}

std::string KongMatch::whole_regex() const {
  if (!is_regex) return Pattern::quote(path) + ".*";
  return has_outer_alternatives(path) ? "(?:" + path + ").*"
                                      : unanchored(path.starts_with('^') ? path : "^" + path);
}

Yaml KongMatch::as_match() const {
  Yaml match = Yaml::map({{"hosts", conditions.get("hosts")}});
  if (is_regex || path.find_first_of("{}?") != std::string::npos) {
    match.set("regex", whole_regex());
  } else {
    match.set("starts_with", path);
  }
  match.merge(conditions);
  return match;
}

std::vector<KongMatch> kong_matches_of(const Value& route, const KongEntities& entities, Model& model) {
  const Layers settings = entities.settings_of(route, "route");
  KongMatch common;
  std::int64_t priority = INT32_MAX;
  const Value& expression = settings["expression"];
  settings.skip({"priority", "regex_priority"});
  common.notes.attempt(Level::closed, [&] {
    priority = settings[expression.is_empty() ? "regex_priority" : "priority"].integer(0);
  });
  if (!expression.is_empty()) {
    // These come before every route of the other kind.
    common.rank = {INT64_MIN, -priority};
    return kong_matches_of_expression(expression, common, model);
  }

  common.notes.attempt(Level::closed, [&] { read_hosts(settings, common); });
  common.notes.attempt(Level::closed, [&] { read_peers(settings, common); });
  common.conditions.set("methods", settings["methods"].texts());
  const std::vector<const Value*> headers = settings["headers"].members();
  for (const Value* header : headers)
    common.notes.attempt(Level::closed, [&] {
      common.conditions.set("headers", header->name, header_condition(*header, model));
    });

  const std::int64_t kinds = std::ranges::count_if(
      std::array{"paths", "hosts", "methods", "headers", "snis", "sources", "destinations"},
      [&](const char* key) { return !settings[key].is_empty(); });
  settings.skip({"snis", "destinations", "sources"});
  const std::vector<std::string> hosts = settings["hosts"].texts();
  const bool has_plain_hosts = !hosts.empty() && std::ranges::none_of(hosts, [](const std::string& host) {
    return contains(host, "*");
  });
  std::vector<std::string> paths = settings["paths"].texts();
  if (paths.empty()) paths.emplace_back();

  std::vector<KongMatch> matches;
  for (const std::string& path : paths) {
    KongMatch& match = matches.emplace_back(common);
    match.is_regex =
        path.starts_with('~') || (entities.is_before_3() && !has_variables(path) && looks_like_regex(path));
    match.path = path.substr(path.starts_with('~') ? 1 : 0);
    if (match.is_regex && !entities.is_before_3())
      match.path = with_later_alternatives_unanchored(match.path);
    match.rank = {-kinds, has_plain_hosts ? 0 : 1, -std::ssize(headers), match.is_regex ? 0 : 1,
                  match.is_regex ? -priority : -std::ssize(path)};
  }
  return matches;
}

}  // namespace tidegate::importers
