#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "problems.hpp"
#include "yaml.hpp"

namespace tidegate::importers {

/// An Ant pattern or a PathPattern of Spring, as one key of a match.
struct PathCondition {
  enum class Dialect {
    /// A final slash must be in the pattern too.
    ant,
    /// A path may have a final slash that the pattern lacks.
    spring,
  };

  /// The pattern starts with a slash.
  static PathCondition of(std::string_view pattern, Dialect dialect);

  /// `prefix`, `path` or `regex`, with its value.
  Yaml match;
  /// For a match by prefix, without a final slash.
  std::optional<std::string> prefix;
  std::vector<std::string> parameters;
  /// Whether the last of them takes the rest of the path, with its first slash.
  bool captures_rest = false;
  /// The same as a regex.
  std::string regex;
};

/// A regex for every spelling of the paths that an Ant pattern takes in Zuul, which decodes a path and drops
/// each ";name=value" before it matches.
std::string regex_for_every_spelling(std::string_view pattern);

/// A regex for one segment of a path, or one label of a host.
std::string regex_of_segment(std::string_view segment, char separator, std::vector<std::string>* parameters);
/// Cuts at each separator that is outside of braces.
std::vector<std::string_view> split_outside_braces(std::string_view text, char separator);

/// For a parameter that a source calls so.
std::string parameter_name_for(std::string_view name);
/// What every path starts with that a pattern of any kind takes. At least "/".
std::string fixed_start(std::string_view pattern);
/// Cuts at each "|" that stands outside of all brackets.
std::vector<std::string_view> outer_alternatives(std::string_view regex);
inline bool has_outer_alternatives(std::string_view regex) {
  return outer_alternatives(regex).size() > 1;
}
inline bool ends_anchored(std::string_view regex) {
  return regex.ends_with('$') && !regex.ends_with("\\$");
}

}  // namespace tidegate::importers
