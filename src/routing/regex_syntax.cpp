#include "regex_syntax.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "tidegate/routing/pattern.hpp"

namespace tidegate::routing {

namespace {

using Kind = RegexTree::Kind;

std::size_t length_through(std::string_view text, std::string_view end) {
  return std::min(text.find(end, 2), text.size() - std::min(end.size(), text.size())) + end.size();
}

std::size_t escape_length(std::string_view text) {
  if (text.size() < 2) return text.size();
  if (text[1] == 'Q') return length_through(text, "\\E");
  if (text[1] == 'x' || to_lower(text[1]) == 'p')
    return text.substr(2).starts_with('{') ? length_through(text, "}") : text[1] == 'x' ? 4 : 3;
  return is_digit(text[1]) ? std::clamp<std::size_t>(text.find_first_not_of("01234567", 1), 2, 4) : 2;
}

std::size_t class_length(std::string_view text) {
  std::size_t at = text.starts_with("[^") ? 2 : 1;
  // A bracket that comes first is a member.
  for (bool first = true; at < text.size() && (std::exchange(first, false) || text[at] != ']');) {
    const std::string_view rest = text.substr(at);
    at += rest.starts_with('\\')                           ? escape_length(rest)
          : rest.starts_with("[:") && contains(rest, ":]") ? length_through(rest, ":]")
                                                           : 1;
  }
  return at + 1;
}

/// RE2 itself says what an atom matches, so that the two cannot differ.
Characters characters_of(std::string_view atom, bool ignores_case) {
  constexpr std::size_t max_cached = 4096;
  thread_local TextMap<Characters> cache;
  const std::string expression = (ignores_case ? "(?i)" : "") + std::string(atom);
  if (const auto found = cache.find(expression); found != cache.end()) return found->second;
  const Pattern pattern = Pattern::parse(expression);
  Characters characters;
  for (char c = ' '; c <= '~'; ++c) characters[c] = pattern.matches({&c, 1});
  if (characters.any()) {
    characters['\n'] = pattern.matches("\n");
    characters[beyond_ascii] = pattern.matches(beyond_ascii_sample);
  }
  if (cache.size() == max_cached) cache.clear();
  return cache[expression] = characters;
}

class Parser {
 public:
  explicit Parser(std::string_view expression) : rest_(expression) {}

  RegexTree alternatives(bool ignores_case) {
    RegexTree tree{Kind::alternatives};
    do {
      RegexTree& sequence = tree.parts.emplace_back();
      while (!rest_.empty() && !rest_.starts_with('|') && !rest_.starts_with(')'))
        add_next(sequence, ignores_case);
    } while (take("|"));
    return tree;
  }

  bool is_supported() const { return is_supported_ && rest_.empty(); }

 private:
  static constexpr int max_depth = 64;

  bool take(std::string_view start) {
    const bool is_there = rest_.starts_with(start);
    if (is_there) rest_.remove_prefix(start.size());
    return is_there;
  }

  void give_up() {
    is_supported_ = false;
    rest_ = {};
  }

  void add_next(RegexTree& sequence, bool& ignores_case) {
    if (take("(")) return add_group(sequence, ignores_case);
    if (take("^") || take("\\A")) return sequence.parts.push_back({Kind::text_start});
    if (take("$") || take("\\z")) return sequence.parts.push_back({Kind::text_end});
    if (std::optional<RegexTree> repeat = take_repeat()) {
      if (sequence.parts.empty()) return give_up();
      repeat->parts.push_back(std::move(sequence.parts.back()));
      sequence.parts.back() = std::move(*repeat);
      // Whether it is greedy changes nothing about what matches.
      take("?");
      return;
    }
    const std::string_view atom = rest_.substr(0, atom_length(rest_));
    rest_.remove_prefix(atom.size());
    if (atom == "\\b" || atom == "\\B" || atom.starts_with("\\Q") ||
        std::ranges::any_of(atom, [](char c) { return (c & 0x80) != 0; }))
      return give_up();
    RegexTree& added = sequence.parts.emplace_back(RegexTree{Kind::characters});
    if (atom.size() > 1 || atom == "." || ignores_case || is_control(atom.front())) {
      added.characters = characters_of(atom, ignores_case);
    } else {
      added.characters.set(atom.front());
    }
    if (added.characters.none()) give_up();
  }

  void add_group(RegexTree& sequence, bool& ignores_case) {
    bool inner_ignores_case = ignores_case;
    if (take("?P<")) {
      take_until(rest_, '>');
    } else if (take("?")) {
      const std::string_view flags = rest_.substr(0, rest_.find_first_of(":)"));
      rest_.remove_prefix(flags.size());
      if (contains(flags, "s") || contains(flags, "m")) return give_up();
      if (contains(flags, "i")) inner_ignores_case = flags.rfind('i') < flags.find('-');
      if (!take(":")) {
        ignores_case = inner_ignores_case;
        take(")");
        return;
      }
    }
    if (++depth_ > max_depth) return give_up();
    sequence.parts.push_back(alternatives(inner_ignores_case));
    --depth_;
    take(")");
  }

  std::optional<RegexTree> take_repeat() {
    if (take("*")) return RegexTree{.kind = Kind::repeat};
    if (take("+")) return RegexTree{.kind = Kind::repeat, .min = 1};
    if (take("?")) return RegexTree{.kind = Kind::repeat, .max = 1};
    if (!rest_.starts_with('{') || !contains(rest_, "}")) return std::nullopt;
    const std::string_view counts = rest_.substr(1, rest_.find('}') - 1);
    // Any other text in braces is literal.
    const auto count = [](std::string_view text) {
      return text.size() > 1 && text.starts_with('0') ? std::nullopt : parse_number<std::uint16_t>(text);
    };
    std::string_view upper = counts;
    const auto min = count(take_until(upper, ','));
    const auto max = contains(counts, ",") ? count(upper) : min;
    if (!min || (!max && !upper.empty())) return std::nullopt;
    rest_.remove_prefix(counts.size() + 2);
    return RegexTree{.kind = Kind::repeat, .min = *min, .max = max ? *max : RegexTree::unbounded};
  }

  std::string_view rest_;
  int depth_ = 0;
  bool is_supported_ = true;
};

}  // namespace

std::size_t atom_length(std::string_view expression) {
  return std::min(expression.size(), expression.starts_with('\\')  ? escape_length(expression)
                                     : expression.starts_with('[') ? class_length(expression)
                                                                   : 1);
}

std::optional<RegexTree> RegexTree::parse(std::string_view expression) {
  Parser parser(expression);
  RegexTree tree = parser.alternatives(false);
  return parser.is_supported() ? std::optional(std::move(tree)) : std::nullopt;
}

}  // namespace tidegate::routing
