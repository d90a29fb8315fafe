#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "regex_syntax.hpp"

namespace tidegate::routing {

/// A nondeterministic automaton for a set of texts, to reason about what patterns have in
/// common. No request goes through it.
struct Automaton {
  static constexpr std::size_t max_states = 10'000;

  struct State {
    enum class Kind : std::uint8_t { accept, read, fork, text_start, text_end };
    Kind kind;
    std::uint32_t next = 0;
    /// A fork's second way.
    std::uint32_t other = 0;
    Characters characters;
  };

  /// Nothing if the expression is too large, or one that RegexTree cannot hold.
  static std::optional<Automaton> of_regex(std::string_view expression);
  /// For the text, followed by what the expression `tail` matches.
  static std::optional<Automaton> of_text(std::string_view text, std::string_view tail = {});

  /// The first is the one that accepts.
  std::vector<State> states;
  std::uint32_t start = 0;
};

inline constexpr std::size_t max_outline_depth = 32;

/// The segments that each of its paths starts with, and nothing for one that varies.
std::vector<std::optional<std::string>> leading_segments(const Automaton& automaton);

struct ShortestText {
  std::optional<std::string> text;
  /// The search was cut short, so there may be a text after all.
  bool gave_up = false;
  std::size_t steps = 0;
};

/// A text that all of `wanted` accept, and none of `unwanted`.
ShortestText shortest_text(std::span<const Automaton* const> wanted,
                           std::span<const Automaton* const> unwanted);

}  // namespace tidegate::routing
