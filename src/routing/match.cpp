#include "tidegate/routing/match.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <re2/re2.h>

#include "tidegate/http/target.hpp"

namespace tidegate::routing {

namespace {

using config::Invalid;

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

std::string canonical_path(std::string_view text) {
  Arena arena;
  const std::string escaped = checked_path(text);
  return std::string(http::normalize_path(escaped, arena)->matched);
}

std::string checked_prefix(std::string_view text) {
  if (contains(text, "{")) throw Invalid("a prefix has no parameters; use path or regex");
  if (text.ends_with("/*") || text.ends_with("/**"))
    throw Invalid("a prefix needs no \"*\": it matches all that lies under it");
  std::string prefix = canonical_path(text);
  if (prefix.size() > 1 && prefix.ends_with('/')) prefix.pop_back();
  return prefix;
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

}  // namespace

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

namespace {

/// In newer versions it is Abseil's view, which does not convert from the standard one.
re2::StringPiece piece_of(std::string_view text) {
  return {text.data(), text.size()};
}

}  // namespace

Pattern Pattern::parse(std::string_view text) {
  Pattern pattern;
  pattern.expression_ = std::make_shared<RE2>(piece_of(text), RE2::Quiet);
  if (!pattern.expression_->ok())
    throw Invalid("is not a valid RE2 expression: " + pattern.expression_->error());
  pattern.spells_space_ = contains(text, " ");
  pattern.spells_non_ascii_ =
      contains(text, "\\x{") || std::ranges::any_of(text, [](char c) { return (c & 0x80) != 0; });
  return pattern;
}

std::string Pattern::text() const {
  return expression_->pattern();
}
bool Pattern::matches(std::string_view subject) const {
  return RE2::FullMatch(piece_of(subject), *expression_);
}

struct Pattern::Unescaped {
  std::string text;
  /// Where each byte, and the end, stand in the path.
  std::vector<std::size_t> offsets;
};

Pattern::Unescaped Pattern::unescape(std::string_view path) const {
  Unescaped plain;
  for (std::size_t i = 0; i < path.size();) {
    const int byte = http::escaped_byte(path.substr(i));
    const bool is_spelt = (byte >= 0x80 && spells_non_ascii_) || (byte == ' ' && spells_space_);
    plain.offsets.push_back(i);
    plain.text += is_spelt ? static_cast<char>(byte) : path[i];
    i += is_spelt ? 3 : 1;
  }
  plain.offsets.push_back(path.size());
  return plain;
}

bool Pattern::matches_path(std::string_view path) const {
  return matches(path) ||
         ((spells_space_ || spells_non_ascii_) && contains(path, "%") && matches(unescape(path).text));
}

std::vector<std::string> Pattern::group_names() const {
  std::vector<std::string> names;
  for (const auto& group : expression_->NamedCapturingGroups()) names.push_back(group.first);
  return names;
}

void Pattern::capture(std::string_view path, http::Pairs& groups) const {
  if (expression_->NamedCapturingGroups().empty()) return;
  std::vector<re2::StringPiece> pieces(expression_->NumberOfCapturingGroups() + 1);
  const auto match = [&](std::string_view subject) {
    return expression_->Match(piece_of(subject), 0, subject.size(), RE2::ANCHOR_BOTH, pieces.data(),
                              static_cast<int>(pieces.size()));
  };
  if (!match(path)) {
    const Unescaped plain = unescape(path);
    if (!match(plain.text)) return;
    for (re2::StringPiece& piece : pieces) {
      if (piece.data() == nullptr) continue;
      const std::size_t* offset = &plain.offsets[piece.data() - plain.text.data()];
      piece = piece_of(path.substr(*offset, offset[piece.size()] - *offset));
    }
  }
  for (const auto& [name, index] : expression_->NamedCapturingGroups())
    groups.emplace_back(name, std::string_view(pieces[index].data(), pieces[index].size()));
}

void ValueCondition::describe(config::Fields& fields) {
  fields.add("exact", exact, config::Optional{config::MaybeSecret{{true}}}, "The whole value.");
  fields.add("regex", regex, config::Optional{config::Parsed<Pattern>{}},
             "An RE2 expression for the whole value.");
  fields.add("present", present, config::Optional{config::Boolean{}}, "Whether it is there at all.");
  if (fields.checking()) fields.exactly_one_of({"exact", "regex", "present"});
}

bool ValueCondition::holds(std::optional<std::string_view> value) const {
  if (present) return *present == value.has_value();
  return value && (exact ? *exact == *value : regex->matches(*value));
}

std::optional<std::string_view> parameter_name(std::string_view segment) {
  if (segment.size() < 3 || !segment.starts_with('{') || !segment.ends_with('}')) return std::nullopt;
  const std::string_view name = segment.substr(1, segment.size() - 2);
  return std::ranges::all_of(name, [](char c) { return is_alnum(c) || c == '_' || c == '-'; })
             ? std::optional(name)
             : std::nullopt;
}

void Match::describe(config::Fields& fields) {
  using namespace config;
  const Object<ValueCondition> condition{"exact"};
  fields.add("hosts", hosts, non_empty_list(Checked(checked_host)),
             "Host names, or wildcards such as \"*.example.com\". Case and port are ignored.");
  fields.add("prefix", prefix, Optional{Checked(checked_prefix)},
             "Whole segments that the path starts with.");
  fields.add("path", path, Checked(checked_template), "The whole path. {name} stands for one segment.");
  fields.add("regex", regex, Optional{Parsed<Pattern>{}},
             "An RE2 expression for the whole path. Named groups are parameters.");
  fields.add("methods", methods, non_empty_list(Checked(http::checked_method)), "Request methods.");
  fields.add("headers", headers, Map{Checked(http::checked_header_name), condition},
             "Conditions on headers, by name.");
  fields.add("query", query, Map{Text{}, condition}, "Conditions on query parameters, by name.");
  fields.add("listeners", listeners, non_empty_list(Reference("listener")), "Names of listeners.");
  if (!fields.checking()) return;
  fields.at_most_one_of({"prefix", "path", "regex"});
  note_foreign_parameter(fields, "path", path);
  note_foreign_parameter(fields, "prefix", prefix.value_or(""));
  for (const auto* conditions : {&headers, &query}) {
    for (const auto& [name, wanted] : *conditions) {
      if (wanted.exact) http::hide_if_credential(fields, name, *wanted.exact);
    }
  }
}

Match::PathKind Match::path_kind() const {
  if (regex) return PathKind::regex;
  if (path.empty()) return PathKind::prefix;
  return contains(path, "{") ? PathKind::parameters : PathKind::exact;
}

std::vector<std::string> Match::parameter_names() const {
  if (regex) return regex->group_names();
  http::Pairs params;
  capture(path, params);
  std::vector<std::string> names;
  for (const auto& param : params) names.emplace_back(param.first);
  return names;
}

void Match::capture(std::string_view matched_path, http::Pairs& params) const {
  if (regex) return regex->capture(matched_path, params);
  for (std::string_view rest = path; contains(rest, "{");) {
    const std::string_view value = take_until(matched_path, '/');
    if (const auto name = parameter_name(take_until(rest, '/'))) params.emplace_back(*name, value);
  }
}

std::optional<Match::Unmet> Match::first_unmet(const http::Request& request, std::string_view method,
                                               const HeaderOverride* header_override) const {
  if (!methods.empty() && std::ranges::find(methods, method) == methods.end()) return Unmet{"method", method};
  for (const auto& [name, condition] : headers) {
    const std::optional<bool> decided =
        header_override != nullptr ? (*header_override)(name, condition) : std::nullopt;
    if (decided ? !*decided
                : !condition.holds(iequals(name, "host") ? request.host : request.headers.joined(name)))
      return Unmet{"header", name};
  }
  for (const auto& [name, condition] : query) {
    if (!condition.holds(http::query_value(request.query(), name, request.headers.text)))
      return Unmet{"query parameter", name};
  }
  return std::nullopt;
}

}  // namespace tidegate::routing
