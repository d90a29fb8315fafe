#include "pattern_matcher.hpp"

#include <cctype>

#include "tidegate/base/text.hpp"

namespace tidegate::script {

namespace {

/// For the letter after a "%".
bool is_in_named_class(char name, char character) {
  const int c = static_cast<unsigned char>(character);
  const auto by_case = [&](int is_in) { return (is_in != 0) == (name == to_lower(name)); };
  switch (to_lower(name)) {
    case 'a':
      return by_case(std::isalpha(c));
    case 'c':
      return by_case(std::iscntrl(c));
    case 'd':
      return by_case(std::isdigit(c));
    case 'g':
      return by_case(std::isgraph(c));
    case 'l':
      return by_case(std::islower(c));
    case 'p':
      return by_case(std::ispunct(c));
    case 's':
      return by_case(std::isspace(c));
    case 'u':
      return by_case(std::isupper(c));
    case 'w':
      return by_case(std::isalnum(c));
    case 'x':
      return by_case(std::isxdigit(c));
    case 'z':
      return by_case(c == 0 ? 1 : 0);
    default:
      return name == character;
  }
}

/// `set` has its brackets.
bool is_in_set(std::string_view set, char c) {
  const bool is_negated = set[1] == '^';
  const auto code = [](char each) { return static_cast<unsigned char>(each); };
  const std::size_t end = set.size() - 1;
  for (std::size_t i = is_negated ? 2 : 1; i < end; ++i) {
    bool is_in = set[i] == c;
    if (set[i] == '%') {
      is_in = is_in_named_class(set[++i], c);
    } else if (i + 2 < end && set[i + 1] == '-') {
      is_in = code(set[i]) <= code(c) && code(c) <= code(set[i + 2]);
      i += 2;
    }
    if (is_in) return !is_negated;
  }
  return is_negated;
}

}  // namespace

std::optional<std::size_t> PatternMatcher::match_at(std::size_t start) {
  capture_count_ = 0;
  depth_ = 0;
  const End end = match(start, 0);
  return end != no_match ? std::optional(end) : std::nullopt;
}

PatternMatcher::End PatternMatcher::match(std::size_t at, std::size_t item) {
  constexpr int max_depth = 200;
  if (++depth_ > max_depth) fail("pattern too complex");
  guard_.spend(1);
  const End end = match_items(at, item);
  --depth_;
  return end;
}

PatternMatcher::End PatternMatcher::match_items(std::size_t at, std::size_t item) {
  while (item < pattern_.size() && at != no_match) {
    const char first = pattern_[item];
    if (first == '(') return open_capture(at, item + 1);
    if (first == ')') return close_capture(at, item + 1);
    if (first == '$' && item + 1 == pattern_.size()) return at == subject_.size() ? at : no_match;
    if (const char second = pattern_at(item + 1);
        first == '%' && (second == 'b' || second == 'f' || is_digit(second))) {
      at = match_escape(at, item);
      continue;
    }

    const std::string_view character_class = class_at(item);
    item += character_class.size();
    const char quantifier = pattern_at(item);
    const bool is_optional = quantifier == '*' || quantifier == '-' || quantifier == '?';
    if (!takes(character_class, at)) {
      if (!is_optional) return no_match;
      ++item;
    } else if (quantifier == '*' || quantifier == '+') {
      return repeat_most(quantifier == '+' ? at + 1 : at, character_class, item + 1);
    } else if (quantifier == '-') {
      return repeat_least(at, character_class, item + 1);
    } else if (quantifier != '?') {
      ++at;
    } else if (const End end = match(at + 1, ++item); end != no_match) {
      return end;
    }
  }
  return at;
}

PatternMatcher::End PatternMatcher::open_capture(std::size_t at, std::size_t item) {
  if (capture_count_ == captures_.size()) fail("too many captures");
  const bool is_position = pattern_at(item) == ')';
  captures_[capture_count_++] = {at, 0, is_position ? Capture::Kind::position : Capture::Kind::open};
  const End end = match(at, is_position ? item + 1 : item);
  if (end == no_match) --capture_count_;
  return end;
}

PatternMatcher::End PatternMatcher::close_capture(std::size_t at, std::size_t item) {
  std::size_t count = capture_count_;
  while (count > 0 && captures_[count - 1].kind != Capture::Kind::open) --count;
  if (count == 0) fail("invalid pattern capture");
  Capture& capture = captures_[count - 1];
  capture = {capture.start, at - capture.start, Capture::Kind::text};
  const End end = match(at, item);
  if (end == no_match) capture.kind = Capture::Kind::open;
  return end;
}

PatternMatcher::End PatternMatcher::repeat_most(std::size_t at, std::string_view character_class,
                                                std::size_t rest) {
  std::size_t stop = character_class == "." ? subject_.size() : at;
  while (takes(character_class, stop)) ++stop;
  for (;; --stop) {
    const End end = match(stop, rest);
    if (end != no_match || stop == at) return end;
  }
}

PatternMatcher::End PatternMatcher::repeat_least(std::size_t at, std::string_view character_class,
                                                 std::size_t rest) {
  for (;; ++at) {
    const End end = match(at, rest);
    if (end != no_match || !takes(character_class, at)) return end;
  }
}

PatternMatcher::End PatternMatcher::match_escape(std::size_t at, std::size_t& item) {
  const char name = pattern_[item + 1];
  item += 2;
  if (is_digit(name)) return match_capture_again(at, name);
  if (name == 'b') {
    item += 2;
    if (item > pattern_.size()) fail("malformed pattern (missing arguments to '%b')");
    return match_balanced(at, pattern_[item - 2], pattern_[item - 1]);
  }
  if (pattern_at(item) != '[') fail("missing '[' after '%f' in pattern");
  const std::string_view set = class_at(item);
  item += set.size();
  guard_.spend(set.size());
  const bool is_frontier = !is_in_set(set, at > 0 ? subject_[at - 1] : '\0') &&
                           is_in_set(set, at < subject_.size() ? subject_[at] : '\0');
  return is_frontier ? at : no_match;
}

PatternMatcher::End PatternMatcher::match_balanced(std::size_t at, char opening, char closing) {
  if (at == subject_.size() || subject_[at] != opening) return no_match;
  for (std::size_t depth = 1; ++at < subject_.size();) {
    guard_.spend(1);
    if (subject_[at] != closing) {
      depth += subject_[at] == opening ? 1 : 0;
    } else if (--depth == 0) {
      return at + 1;
    }
  }
  return no_match;
}

PatternMatcher::End PatternMatcher::match_capture_again(std::size_t at, char digit) {
  const auto number = static_cast<std::size_t>(digit - '0');
  if (number == 0 || number > capture_count_ || captures_[number - 1].kind == Capture::Kind::open)
    fail("invalid capture index %{} in pattern", number);
  const Capture& capture = captures_[number - 1];
  guard_.spend(1 + capture.size / 16);
  const bool is_repeated = capture.kind == Capture::Kind::text &&
                           subject_.substr(at).starts_with(subject_.substr(capture.start, capture.size));
  return is_repeated ? at + capture.size : no_match;
}

std::string_view PatternMatcher::class_at(std::size_t item) const {
  if (pattern_[item] == '%' && item + 1 == pattern_.size()) fail("malformed pattern (ends with '%')");
  if (pattern_[item] != '[') return pattern_.substr(item, pattern_[item] == '%' ? 2 : 1);
  // A "]" that comes first is a member.
  const std::size_t first = item + (pattern_at(item + 1) == '^' ? 2 : 1);
  for (std::size_t i = first; i < pattern_.size(); i += pattern_[i] == '%' ? 2 : 1) {
    if (pattern_[i] == ']' && i > first) return pattern_.substr(item, i + 1 - item);
  }
  fail("malformed pattern (missing ']')");
}

bool PatternMatcher::takes(std::string_view character_class, std::size_t at) {
  guard_.spend(character_class.size());
  if (at == subject_.size()) return false;
  const char c = subject_[at];
  switch (character_class.front()) {
    case '.':
      return true;
    case '%':
      return is_in_named_class(character_class[1], c);
    case '[':
      return is_in_set(character_class, c);
    default:
      return character_class.front() == c;
  }
}

}  // namespace tidegate::script
