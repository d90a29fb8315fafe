#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tidegate/config/node.hpp"
#include "tidegate/importers/import.hpp"

namespace tidegate::importers {

/// A place in the imported files. Its `document` is the file's position among them.
using Origin = config::Position;
using Level = Remark::Level;

struct Problem : std::runtime_error {
  Problem(Origin place, const std::string& text) : std::runtime_error(text), at(place) {}

  Origin at;
};

/// What the original would refuse too. It ends the import.
struct Broken : Problem {
  using Problem::Problem;
};

/// What the original takes, and cannot be carried over.
struct Unsupported : Problem {
  using Problem::Problem;
};

struct Note {
  Level level;
  Origin at;
  std::string text;
};

/// What the report has to say of one part of the config.
struct Notes : std::vector<Note> {
  // With push_back, GCC 14 reports an overflow that cannot happen.
  void add(Level level, Origin at, std::string_view text) { emplace_back() = {level, at, std::string(text)}; }
  void close(Origin at, std::string_view text) { add(Level::closed, at, text); }
  void leave_out(Origin at, std::string_view text) { add(Level::left_out, at, text); }
  void note(Origin at, std::string_view text) { add(Level::note, at, text); }
  void append(const Notes& more) { insert(end(), more.begin(), more.end()); }
  bool closes() const { return std::ranges::count(*this, Level::closed, &Note::level) > 0; }

  /// Runs `carry_over`, and notes what it finds unsupported.
  void attempt(Level level, const auto& carry_over) {
    try {
      carry_over();
    } catch (const Unsupported& problem) {
      add(level, problem.at, problem.what());
    }
  }
};

}  // namespace tidegate::importers
