#include "tidegate/routing/match.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"

namespace tidegate::routing {

namespace {

using config::Invalid;

std::string canonical_path(std::string_view text) {
  Arena arena;
  const std::string escaped = checked_path(text);
  return std::string(http::normalize_path(escaped, arena)->matched);
}

std::string checked_template(std::string_view text) {
  std::string path = canonical_path(text);
  std::vector<std::string_view> names;
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view segment = take_until(rest, '/');
    if (segment.find_first_of("{}") == std::string_view::npos) continue;
    const auto name = parameter_name(segment);
    if (!name)
      throw Invalid(
          fmt::format("\"{}\" is not a parameter: one is a whole segment, such as {{id}}", segment));
    if (std::ranges::find(names, *name) != names.end()) throw Invalid(fmt::format("has {} twice", segment));
    names.push_back(*name);
  }
  return path;
}

std::string checked_start(std::string_view text) {
  if (contains(text, "{")) throw Invalid("has no parameters; use path or regex");
  // Its last segment may go on, so a final "." is no dot segment.
  std::string start = canonical_path(std::string(text) + "~");
  start.pop_back();
  return start;
}

std::string checked_cookie_name(std::string_view name) {
  if (name.empty() || name.find_first_of("=; \t") != std::string_view::npos || !http::is_field_value(name))
    throw Invalid(fmt::format("\"{}\" is not a cookie's name", name));
  return std::string(name);
}

void add_parameters(std::string_view path, std::string_view matched_path, http::Pairs& params) {
  while (contains(path, "{")) {
    const std::string_view value = take_until(matched_path, '/');
    if (const auto name = parameter_name(take_until(path, '/'))) params.emplace_back(*name, value);
  }
}

}  // namespace

std::string checked_host(std::string_view text) {
  const std::string_view name = text.starts_with("*.") ? text.substr(2) : text;
  if (contains(name, "*"))
    throw Invalid(
        "a wildcard is only the first label, as in \"*.example.com\"; leave hosts out to match all");
  if (contains(name, "://")) throw Invalid("takes a host name, with no scheme");
  if (name.empty() || !http::is_authority(name))
    throw Invalid(
        fmt::format("\"{}\" is not a host name; write an international one in its xn-- form", text));
  Arena arena;
  return std::string(http::host_name(text, arena));
}

std::string checked_prefix(std::string_view text) {
  if (contains(text, "{")) throw Invalid("a prefix has no parameters; use path or regex");
  if (text.ends_with("/*") || text.ends_with("/**"))
    throw Invalid("a prefix needs no \"*\": it matches all that lies under it");
  std::string prefix = canonical_path(text);
  if (prefix.size() > 1 && prefix.ends_with('/')) prefix.pop_back();
  return prefix;
}

void note_foreign_parameter(const config::Fields& fields, std::string_view key, std::string_view path) {
  while (!path.empty()) {
    const std::string_view segment = take_until(path, '/');
    const bool in_angles = segment.starts_with('<') && segment.ends_with('>');
    const std::string name(segment.empty() ? "" : segment.substr(1, segment.size() - (in_angles ? 2 : 1)));
    if (segment == "*" || segment == "**")
      return fields.note(key, fmt::format("\"{}\" is no wildcard here; write {{name}} in a path for one "
                                          "segment, or a prefix for all that lies under it",
                                          segment));
    if ((segment.starts_with(':') || in_angles) && parameter_name("{" + name + "}"))
      return fields.note(
          key, fmt::format("\"{}\" is taken as it stands; for a parameter, write {{{}}} in a path", segment,
                           name));
  }
}

std::string checked_path(std::string_view text) {
  if (!text.starts_with('/')) throw Invalid("must start with \"/\"");
  if (contains(text, "?")) throw Invalid("takes a path, with no query");
  Arena arena;
  std::string escaped = http::escape_path(text);
  if (!http::normalize_path(escaped, arena)) throw Invalid(fmt::format("\"{}\" is not a valid path", text));
  return escaped;
}

void ValueCondition::describe(config::Fields& fields) {
  fields.add("exact", exact, config::Optional{config::MaybeSecret{{true}}}, "The whole value.");
  fields.add("regex", regex, config::Optional{Pattern::Format{}}, "An RE2 expression for the whole value.");
  fields.add("present", present, config::Optional{config::Boolean{}}, "Whether it is there at all.");
  if (fields.checking()) fields.exactly_one_of({"exact", "regex", "present"});
}

bool ValueCondition::holds(std::optional<std::string_view> value) const {
  if (present) return *present == value.has_value();
  return value && (exact ? *exact == *value : regex->matches(*value));
}

void Match::describe(config::Fields& fields) {
  using namespace config;
  const Object<ValueCondition> condition{"exact"};
  fields.add("hosts", hosts, non_empty_list(Checked(checked_host)),
             "Host names, or wildcards such as \"*.example.com\". Case and port are ignored.");
  fields.add("prefix", prefixes, OneOrMore(PathFormat(checked_prefix)),
             "Whole segments that the path starts with.");
  fields.add("starts_with", starts, OneOrMore(PathFormat(checked_start)),
             "Text that the path starts with, even if it ends inside a segment.");
  fields.add("path", paths, OneOrMore(PathFormat(checked_template)),
             "The whole path. {name} stands for one segment.");
  fields.add("regex", regex, Optional{Pattern::Format{}},
             "An RE2 expression for the whole path. Named groups are parameters.");
  fields.add("methods", methods, non_empty_list(Checked(http::checked_method)), "Request methods.");
  fields.add("headers", headers, Map{Checked(http::checked_header_name), condition},
             "Conditions on headers, by name.");
  fields.add("cookies", cookies, Map{Checked(checked_cookie_name), condition},
             "Conditions on cookies, by name.");
  fields.add("clients", clients, non_empty_list(Parsed<net::Cidr>{}),
             "The client's address is one of these addresses and CIDRs.");
  fields.add("query", query, Map{Text{}, condition}, "Conditions on query parameters, by name.");
  fields.add("listeners", listeners, non_empty_list(Reference("listener")), "Names of listeners.");
  if (!fields.checking()) return;
  fields.at_most_one_of({"prefix", "starts_with", "path", "regex"});
  assumed_expressions = fields.assumed_expressions();
  has_assumed_hosts = fields.is_assumed("hosts");
  has_assumed_path = fields.is_assumed("prefix") || fields.is_assumed("starts_with") ||
                     fields.is_assumed("path") || fields.is_assumed("regex");
  for (const std::string& path : paths) note_foreign_parameter(fields, "path", path);
  for (const std::string& prefix : prefixes) note_foreign_parameter(fields, "prefix", prefix);
  for (const auto* conditions : {&headers, &cookies, &query}) {
    for (const auto& [name, wanted] : *conditions) {
      if (wanted.exact) http::hide_if_credential(fields, name, *wanted.exact);
    }
  }
}

std::vector<PathPattern> Match::path_patterns() const {
  if (regex) return {{PathPattern::Kind::regex, regex->text(), &*regex}};
  std::vector<PathPattern> patterns;
  for (const std::string& path : paths) patterns.push_back(PathPattern::of_path(path));
  for (const std::string& prefix : prefixes) patterns.push_back({PathPattern::Kind::prefix, prefix});
  for (const std::string& start : starts) patterns.push_back({PathPattern::Kind::start, start});
  if (patterns.empty()) patterns.push_back({PathPattern::Kind::prefix, "/"});
  return patterns;
}

PathPattern Match::best_fit(std::string_view path) const {
  if (regex) return {PathPattern::Kind::regex, regex->text(), &*regex};
  const std::vector<std::string>& listed = !paths.empty() ? paths : starts.empty() ? prefixes : starts;
  if (listed.empty()) return {PathPattern::Kind::prefix, "/"};
  const PathPattern::Kind leading = starts.empty() ? PathPattern::Kind::prefix : PathPattern::Kind::start;
  std::optional<PathPattern> best;
  for (const std::string& text : listed) {
    const PathPattern each = paths.empty() ? PathPattern{leading, text} : PathPattern::of_path(text);
    if (listed.size() == 1 || (each.fits(path) && (!best || each.outranks(*best)))) best = each;
  }
  return best.value();
}

std::vector<std::string> Match::parameter_names() const {
  if (regex) return regex->group_names();
  http::Pairs params;
  for (const std::string& path : paths) add_parameters(path, path, params);
  std::vector<std::string> names;
  for (const auto& param : params) names.emplace_back(param.first);
  return names;
}

bool Match::always_has_parameter(std::string_view name) const {
  const std::vector<std::string> names = parameter_names();
  // Each path has a name once at most.
  return std::cmp_greater_equal(std::ranges::count(names, name), std::max<std::size_t>(paths.size(), 1));
}

void Match::capture(std::string_view matched_path, http::Pairs& params) const {
  if (regex) return regex->capture(matched_path, params);
  add_parameters(best_fit(matched_path).text, matched_path, params);
}

bool Match::has_conditions() const {
  return !methods.empty() || header_condition_count() > 0 || !query.empty();
}

std::optional<Match::Unmet> Match::first_unmet(const http::Request& request, const net::Ip& client,
                                               std::string_view method,
                                               const HeaderOverride* header_override) const {
  if (!methods.empty() && std::ranges::find(methods, method) == methods.end()) return Unmet{"method", method};
  if (!clients.empty() && !net::any_contains(clients, client)) return Unmet{"client's", "address"};
  const auto holds = [&](std::string_view header, const ValueCondition& condition, const auto& value) {
    const std::optional<bool> decided =
        header_override != nullptr ? (*header_override)(header, condition) : std::nullopt;
    return decided ? *decided : condition.holds(value());
  };
  for (const auto& entry : headers) {
    const std::string& name = entry.first;
    if (!holds(name, entry.second,
               [&] { return iequals(name, "host") ? request.host : request.headers.joined(name); }))
      return Unmet{"header", name};
  }
  for (const auto& entry : cookies) {
    if (!holds("cookie", entry.second, [&] { return http::cookie_value(request.headers, entry.first); }))
      return Unmet{"cookie", entry.first};
  }
  for (const auto& [name, condition] : query) {
    if (!condition.holds(http::query_value(request.query(), name, request.headers.text)))
      return Unmet{"query parameter", name};
  }
  return std::nullopt;
}

void PathFormat::read(const config::Node& node, config::Reader& reader, std::string& path) const {
  Checked::read(node, reader, path);
  if (!contains(node.text, "${")) return;
  for (std::string_view rest = path; !rest.empty();) {
    if (const std::string_view segment = take_until(rest, '/'); !contains(node.text, segment))
      reader.substituted_segments.emplace(segment);
  }
}

}  // namespace tidegate::routing
