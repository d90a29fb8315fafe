#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "problems.hpp"

namespace tidegate::importers {

// Within text, a variable stands between two bytes that UTF-8 never has. So nothing that a file spells, "${"
// least of all, can pass for one.
inline constexpr char variable_start = '\xfe';
inline constexpr char variable_end = '\xff';

struct Variable {
  /// The text's only content, if that is one variable.
  static std::optional<Variable> of(std::string_view text);
  /// To stand within text.
  std::string marked() const;
  /// As the environment spells it: in capitals if it has a dot or a dash.
  std::string environment_name() const;

  std::string name;
  std::optional<std::string> fallback = {};
};

inline bool has_variables(std::string_view text) {
  return text.find(variable_start) != std::string_view::npos;
}

/// Replaces each variable by what `spell` gives for it.
std::string spell_variables(std::string_view text, const auto& spell) {
  std::string out;
  for (std::size_t start = 0; (start = text.find(variable_start)) != std::string_view::npos;) {
    const std::size_t end = text.find(variable_end, start);
    out.append(text.substr(0, start));
    if (end == std::string_view::npos) return out;
    out.append(spell(Variable::of(text.substr(start, end + 1 - start)).value()));
    text.remove_prefix(end + 1);
  }
  return out.append(text);
}

/// Each variable becomes its fallback. Throws Unsupported if one has none.
std::string at_fallbacks(std::string_view text, Origin at);
/// Each variable becomes its fallback, or else the text "${NAME}".
std::string as_plain_text(std::string_view text);
/// Marks each $NAME, ${NAME} and ${NAME:-text} of a file that is meant to go through envsubst.
std::string with_shell_variables(std::string_view text);
/// Finds the part outside of variables.
std::size_t find_in_text(std::string_view text, std::string_view part, std::size_t from = 0);
/// In capitals, with "_" for all else but digits.
std::string as_variable_name(std::string_view text);

}  // namespace tidegate::importers
