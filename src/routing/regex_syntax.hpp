#pragma once

#include <bitset>
#include <optional>
#include <string_view>
#include <vector>

namespace tidegate::routing {

/// It can hold printable ASCII, which is all that a normalised path has; a line feed; and `beyond_ascii`.
using Characters = std::bitset<128>;
/// Stands for all characters beyond ASCII, which an expression treats alike unless it names some.
inline constexpr char beyond_ascii = '\x7f';
inline constexpr std::string_view beyond_ascii_sample = "é";

/// The length of the escape, the class in brackets or the one byte that starts an RE2 expression.
std::size_t atom_length(std::string_view expression);

/// The structure of an RE2 expression, which RE2 does not show.
struct RegexTree {
  enum class Kind { characters, sequence, alternatives, repeat, text_start, text_end };
  static constexpr int unbounded = -1;

  /// For an expression that RE2 accepts. Nothing if it has a word boundary or a flag about lines, or asks for
  /// characters that are not printable ASCII.
  static std::optional<RegexTree> parse(std::string_view expression);

  Kind kind = Kind::sequence;
  Characters characters;
  std::vector<RegexTree> parts;
  int min = 0;
  int max = unbounded;
};

}  // namespace tidegate::routing
