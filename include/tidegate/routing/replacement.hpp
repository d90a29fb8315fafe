#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tidegate/config/fields.hpp"
#include "tidegate/routing/pattern.hpp"

namespace tidegate::routing {

/// Replaces each match of a pattern, as Perl's s///g does.
struct Replacement {
  /// Each search may read the rest of the text.
  static constexpr int max_matches = 256;

  void describe(config::Fields& fields);
  /// Nothing if there are too many matches.
  std::optional<std::string> apply(std::string_view text) const;

  Pattern pattern;
  /// {1} and {name} stand for groups.
  std::string with;
};

/// Replaces each {name} by what `value_of` gives for it.
std::string expand_names(std::string_view text, const auto& value_of) {
  std::string out;
  while (contains(text, "{")) {
    out += take_until(text, '{');
    out += value_of(take_until(text, '}'));
  }
  return out.append(text);
}

}  // namespace tidegate::routing
