#pragma once

#include <optional>
#include <string_view>

#include "tidegate/routing/pattern.hpp"

namespace tidegate::routing {

/// The name in a segment such as "{id}".
std::optional<std::string_view> parameter_name(std::string_view segment);

/// One of the paths, prefixes or regexes of a route. It is a view of the route's match.
struct PathPattern {
  /// In order of precedence, but that the longer of the last two wins. A `start` need not end with a segment.
  enum class Kind { exact, parameters, regex, prefix, start };

  static PathPattern of_path(std::string_view path) {
    return {contains(path, "{") ? Kind::parameters : Kind::exact, path};
  }

  bool fits(std::string_view path) const;
  bool is_leading() const { return kind >= Kind::prefix; }
  /// Of two that fit one path, whether this one comes first.
  bool outranks(const PathPattern& other) const;
  /// False only if no path fits both.
  bool may_overlap(const PathPattern& other) const;

  /// For people, as in "/api/..." or "~/v[0-9]+".
  std::string summary() const;

  Kind kind;
  std::string_view text;
  const Pattern* regex = nullptr;
};

/// What follows a prefix of whole segments, or nothing if the path is not under it.
std::optional<std::string_view> under_prefix(std::string_view path, std::string_view prefix);

/// Whether a name, or every name of a wildcard, fits a name or a wildcard such as "*.example.com".
inline bool host_fits(std::string_view host, std::string_view pattern) {
  return pattern.starts_with('*') ? host.size() >= pattern.size() && host.ends_with(pattern.substr(1))
                                  : host == pattern;
}

}  // namespace tidegate::routing
