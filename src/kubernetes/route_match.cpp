#include "route_match.hpp"

#include <fmt/format.h>

namespace tidegate::kubernetes {

namespace {

bool is_regex(const json::value& condition) {
  const std::string_view type = text_in(condition, "type", "Exact");
  if (type != "Exact" && type != "RegularExpression")
    throw Fault(fmt::format("\"{}\" is not a type of match", type));
  return type != "Exact";
}

/// Of several with one name, the first counts.
void add_condition(json::value& all, std::string_view name, bool is_pattern, std::string_view value) {
  if (all.is_null()) all.emplace_object();
  all.get_object().emplace(name, json::object{{is_pattern ? "regex" : "exact", value}});
}

void add_conditions(json::object& match, std::string_view key, std::span<const json::value> conditions) {
  for (const json::value& condition : conditions) {
    const std::string_view name = text_in(condition, "name");
    add_condition(match[key], key == "headers" ? lowercase(name) : std::string(name), is_regex(condition),
                  text_in(condition, "value"));
  }
}

void add_path(json::object& match, const json::value& path) {
  const std::string_view value = text_in(path, "value", "/");
  if (text_in(path, "type", "PathPrefix") == "PathPrefix") {
    match["prefix"] = literal_prefix(value);
  } else if (is_regex(path)) {
    match["regex"] = value;
  } else {
    match["path"] = literal_path(value);
  }
}

void add_grpc_method(json::object& match, const json::value& condition) {
  const std::string_view service = text_in(condition, "service");
  const std::string_view method = text_in(condition, "method");
  if (is_regex(condition)) {
    match["regex"] = fmt::format("/(?:{})/(?:{})", unless_empty(service).value_or("[^/]+"),
                                 unless_empty(method).value_or("[^/]+"));
  } else if (service.empty() && method.empty()) {
    // Other requests are left to HTTPRoutes.
    add_condition(match["headers"], "content-type", true, "application/grpc.*");
  } else {
    match["path"] = fmt::format("/{}/{}", service.empty() ? "{service}" : literal_path(service),
                                method.empty() ? "{method}" : literal_path(method));
  }
}

}  // namespace

json::object match_of(Kind route_kind, const json::value& entry) {
  json::object match;
  add_conditions(match, "headers", list_in(entry, "headers"));
  if (route_kind == Kind::grpc_route) {
    add_grpc_method(match, map_in(entry, "method"));
    return match;
  }
  add_path(match, map_in(entry, "path"));
  add_conditions(match, "query", list_in(entry, "queryParams"));
  if (const std::string_view method = text_in(entry, "method"); !method.empty()) match["methods"] = method;
  return match;
}

std::string literal_path(std::string_view path) {
  std::string literal;
  for (const char c : path) literal += c == '{' ? "%7B" : c == '}' ? "%7D" : std::string(1, c);
  return literal;
}

std::string literal_prefix(std::string_view path) {
  return literal_path(path) + (path.ends_with('*') ? "/" : "");
}

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (contains(R"(\.+*?()|[]{}^$)", {&c, 1})) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace tidegate::kubernetes
