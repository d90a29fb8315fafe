#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "resource_guard.hpp"

namespace tidegate::script {

/// Matches a Lua pattern as the string library would, but within a script's budget. The library's own matcher
/// can backtrack for hours, and no hook reaches it.
class PatternMatcher {
 public:
  struct Capture {
    enum class Kind { open, text, position };

    std::size_t start;
    std::size_t size;
    Kind kind;
  };

  /// The caller takes care of a leading "^".
  PatternMatcher(std::string_view subject, std::string_view pattern, ResourceGuard& guard)
      : subject_(subject), pattern_(pattern), guard_(guard) {}

  /// The end of a match that begins just there. Throws if the pattern is malformed.
  std::optional<std::size_t> match_at(std::size_t start);
  /// Of the last match.
  std::span<const Capture> captures() const { return std::span(captures_).first(capture_count_); }

 private:
  /// The end of a match, or `no_match`.
  using End = std::size_t;
  static constexpr End no_match = std::string_view::npos;

  // `at` is a position in the subject, and `item` one in the pattern.
  End match(std::size_t at, std::size_t item);
  End match_items(std::size_t at, std::size_t item);
  End open_capture(std::size_t at, std::size_t item);
  End close_capture(std::size_t at, std::size_t item);
  End repeat_most(std::size_t at, std::string_view character_class, std::size_t rest);
  End repeat_least(std::size_t at, std::string_view character_class, std::size_t rest);
  /// For %b, %f and %1, which never backtrack. It moves `item` past them.
  End match_escape(std::size_t at, std::size_t& item);
  End match_balanced(std::size_t at, char opening, char closing);
  End match_capture_again(std::size_t at, char digit);
  std::string_view class_at(std::size_t item) const;
  bool takes(std::string_view character_class, std::size_t at);
  char pattern_at(std::size_t item) const { return item < pattern_.size() ? pattern_[item] : '\0'; }

  std::string_view subject_;
  std::string_view pattern_;
  ResourceGuard& guard_;
  std::array<Capture, 32> captures_;
  std::size_t capture_count_ = 0;
  int depth_ = 0;
};

}  // namespace tidegate::script
