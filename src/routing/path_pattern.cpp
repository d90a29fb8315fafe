#include "tidegate/routing/path_pattern.hpp"

#include <algorithm>

#include "tidegate/http/target.hpp"

namespace tidegate::routing {

namespace {

/// Takes a slash and the segment after it.
std::string_view take_segment(std::string_view& path) {
  const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
  path.remove_prefix(1 + segment.size());
  return segment;
}

std::string_view without_root(const PathPattern& pattern) {
  return pattern.kind == PathPattern::Kind::prefix && pattern.text == "/" ? "" : pattern.text;
}

}  // namespace

std::optional<std::string_view> parameter_name(std::string_view segment) {
  if (segment.size() < 3 || !segment.starts_with('{') || !segment.ends_with('}')) return std::nullopt;
  const std::string_view name = segment.substr(1, segment.size() - 2);
  return std::ranges::all_of(name, [](char c) { return is_alnum(c) || c == '_' || c == '-'; })
             ? std::optional(name)
             : std::nullopt;
}

std::optional<std::string_view> under_prefix(std::string_view path, std::string_view prefix) {
  prefix = http::without_final_slash(prefix);
  if (!path.starts_with(prefix)) return std::nullopt;
  path.remove_prefix(prefix.size());
  return path.empty() || path.starts_with('/') ? std::optional(path) : std::nullopt;
}

std::string PathPattern::summary() const {
  if (kind == Kind::regex) return "~" + std::string(text);
  if (kind == Kind::start) return std::string(text) + "...";
  return kind == Kind::prefix ? std::string(http::without_final_slash(text)) + "/..." : std::string(text);
}

bool PathPattern::fits(std::string_view path) const {
  if (kind == Kind::regex) return regex->matches_path(path);
  if (kind == Kind::prefix) return under_prefix(path, text).has_value();
  if (kind == Kind::start) return path.starts_with(text);
  return may_overlap({Kind::exact, path});
}

bool PathPattern::outranks(const PathPattern& other) const {
  if (is_leading() && other.is_leading() && text.size() != other.text.size())
    return text.size() > other.text.size();
  if (kind != other.kind) return kind < other.kind;
  if (kind != Kind::parameters) return false;
  for (std::string_view ours = text, theirs = other.text; !ours.empty() && !theirs.empty();) {
    const bool is_literal = !parameter_name(take_segment(ours));
    if (is_literal != !parameter_name(take_segment(theirs))) return is_literal;
  }
  return false;
}

bool PathPattern::may_overlap(const PathPattern& other) const {
  if (kind == Kind::regex || other.kind == Kind::regex) return true;
  if (kind == Kind::start || other.kind == Kind::start) {
    const auto fixed_part = [](const PathPattern& pattern) {
      return pattern.text.substr(
          0, pattern.kind == Kind::parameters ? pattern.text.find('{') : std::string_view::npos);
    };
    return fixed_part(*this).starts_with(fixed_part(other)) ||
           fixed_part(other).starts_with(fixed_part(*this));
  }
  std::string_view ours = without_root(*this);
  std::string_view theirs = without_root(other);
  while (!ours.empty() && !theirs.empty()) {
    const std::string_view one = take_segment(ours);
    const std::string_view another = take_segment(theirs);
    if (one != another && !(kind == Kind::parameters && !another.empty() && parameter_name(one)) &&
        !(other.kind == Kind::parameters && !one.empty() && parameter_name(another)))
      return false;
  }
  return (ours.empty() || other.kind == Kind::prefix) && (theirs.empty() || kind == Kind::prefix);
}

}  // namespace tidegate::routing
