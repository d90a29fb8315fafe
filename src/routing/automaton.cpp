#include "automaton.hpp"

#include <algorithm>
#include <utility>

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "tidegate/base/text.hpp"

namespace tidegate::routing {

namespace {

using State = Automaton::State;

std::uint32_t add(Automaton& automaton, const State& state) {
  automaton.states.push_back(state);
  return static_cast<std::uint32_t>(automaton.states.size() - 1);
}

/// Thompson's construction, from the end backwards. Returns the first state of the tree, which leads to
/// `next`.
std::uint32_t build(Automaton& automaton, const RegexTree& tree, std::uint32_t next) {
  if (automaton.states.size() > Automaton::max_states) return next;
  std::uint32_t first = next;
  switch (tree.kind) {
    case RegexTree::Kind::characters:
      return add(automaton, {State::Kind::read, next, 0, tree.characters});
    case RegexTree::Kind::text_start:
      return add(automaton, {State::Kind::text_start, next});
    case RegexTree::Kind::text_end:
      return add(automaton, {State::Kind::text_end, next});
    case RegexTree::Kind::sequence:
      for (std::size_t i = tree.parts.size(); i-- > 0;) first = build(automaton, tree.parts[i], first);
      break;
    case RegexTree::Kind::alternatives:
      first = build(automaton, tree.parts.front(), next);
      for (std::size_t i = 1; i < tree.parts.size(); ++i)
        first = add(automaton, {State::Kind::fork, first, build(automaton, tree.parts[i], next)});
      break;
    case RegexTree::Kind::repeat:
      if (tree.max == RegexTree::unbounded) {
        first = add(automaton, {State::Kind::fork, next});
        const std::uint32_t body = build(automaton, tree.parts.front(), first);
        automaton.states[first].other = body;
      }
      for (int i = tree.min; i < tree.max; ++i)
        first = add(automaton, {State::Kind::fork, next, build(automaton, tree.parts.front(), first)});
      for (int i = 0; i < tree.min; ++i) first = build(automaton, tree.parts.front(), first);
      break;
  }
  return first;
}

/// A breadth-first search of the product of some automata, made deterministic as it goes.
class ProductSearch {
 public:
  ProductSearch(std::span<const Automaton* const> wanted, std::span<const Automaton* const> unwanted)
      : automata_(wanted.begin(), wanted.end()), wanted_count_(wanted.size()) {
    automata_.insert(automata_.end(), unwanted.begin(), unwanted.end());
  }

  ShortestText run() {
    constexpr std::size_t max_steps = 2'000'000;
    Positions start;
    for (std::uint32_t i = 0; i < automata_.size(); ++i)
      enter(start, position_of(i, automata_[i]->start), true, false);
    nodes_.push_back({std::move(start), 0, 0});
    for (std::size_t at = 0; at < nodes_.size() && steps_ < max_steps; ++at) {
      if (is_goal(nodes_[at].positions, at == 0)) return {text_of(at), false, steps_};
      expand(at);
    }
    return {std::nullopt, steps_ >= max_steps, steps_};
  }

 private:
  /// An automaton's number above that of its state.
  using Position = std::uint32_t;
  using Positions = boost::container::small_vector<Position, 12>;
  static constexpr int state_bits = 16;

  struct Node {
    Positions positions;
    std::size_t parent;
    char read;
  };

  static Position position_of(std::uint32_t automaton, std::uint32_t state) {
    return automaton << state_bits | state;
  }
  const State& state_at(Position position) const {
    return automata_[position >> state_bits]->states[position & ((1U << state_bits) - 1)];
  }

  /// Adds the position, and all that it leads to without reading.
  void enter(Positions& positions, Position first, bool at_start, bool at_end) {
    for (Positions pending{first}; !pending.empty();) {
      const Position position = pending.back();
      pending.pop_back();
      ++steps_;
      const auto place = std::lower_bound(positions.begin(), positions.end(), position);
      if (place != positions.end() && *place == position) continue;
      positions.insert(place, position);
      const State& state = state_at(position);
      if (state.kind == State::Kind::fork)
        pending.push_back(position_of(position >> state_bits, state.other));
      if (state.kind == State::Kind::fork || (state.kind == State::Kind::text_start && at_start) ||
          (state.kind == State::Kind::text_end && at_end))
        pending.push_back(position_of(position >> state_bits, state.next));
    }
  }

  bool is_goal(const Positions& positions, bool at_start) {
    Positions last;
    for (const Position position : positions) {
      const State::Kind kind = state_at(position).kind;
      if (kind == State::Kind::accept || kind == State::Kind::text_end) enter(last, position, at_start, true);
    }
    std::size_t accepting = 0;
    for (const Position position : last) {
      if (state_at(position).kind != State::Kind::accept) continue;
      if (position >> state_bits >= wanted_count_) return false;
      ++accepting;
    }
    return accepting == wanted_count_;
  }

  /// The characters that every wanted automaton can read next.
  Characters readable(const Positions& positions) const {
    Characters all = Characters().set();
    auto position = positions.begin();
    for (std::size_t i = 0; i < wanted_count_; ++i) {
      Characters own;
      for (; position != positions.end() && *position >> state_bits == i; ++position)
        own |= state_at(*position).characters;
      all &= own;
    }
    return all;
  }

  void expand(std::size_t at) {
    // In the order that makes the plainest sample.
    constexpr std::string_view alphabet =
        R"(xabcdefghijklmnopqrstuvwyz1234567890XABCDEFGHIJKLMNOPQRSTUVWYZ/-_.~,:=+@!$&'()*;%?#[]{}<>|^`"\ )"
        "\x7f\n";
    const Positions from = nodes_[at].positions;
    Characters left = readable(from);
    for (const char c : alphabet) {
      if (!left[c]) continue;
      Characters alike = left;
      Positions to;
      for (const Position position : from) {
        const State& state = state_at(position);
        alike &= state.characters[c] ? state.characters : ~state.characters;
        if (state.characters[c]) enter(to, position_of(position >> state_bits, state.next), false, false);
      }
      steps_ += from.size();
      if (seen_.insert(to).second) nodes_.push_back({std::move(to), at, c});
      if ((left &= ~alike).none()) break;
    }
  }

  std::string text_of(std::size_t at) const {
    std::string text;
    for (; at > 0; at = nodes_[at].parent) {
      const char& c = nodes_[at].read;
      text.insert(0, c == beyond_ascii ? beyond_ascii_sample : std::string_view(&c, 1));
    }
    return text;
  }

  std::vector<const Automaton*> automata_;
  std::size_t wanted_count_;
  std::vector<Node> nodes_;
  boost::unordered_flat_set<Positions> seen_;
  std::size_t steps_ = 0;
};

/// Adds all that the states lead to without reading, or by reading one of `over`.
void close(const Automaton& automaton, std::vector<std::uint32_t>& states, const Characters& over) {
  std::vector<bool> is_in(automaton.states.size());
  std::vector<std::uint32_t> pending = std::exchange(states, {});
  while (!pending.empty()) {
    const std::uint32_t index = pending.back();
    pending.pop_back();
    if (is_in[index]) continue;
    is_in[index] = true;
    states.push_back(index);
    const State& state = automaton.states[index];
    if (state.kind == State::Kind::fork) pending.push_back(state.other);
    if (state.kind == State::Kind::read ? (state.characters & over).any() : state.kind != State::Kind::accept)
      pending.push_back(state.next);
  }
}

void advance(const Automaton& automaton, std::vector<std::uint32_t>& states, char c) {
  std::erase_if(states, [&](std::uint32_t index) { return !automaton.states[index].characters[c]; });
  for (std::uint32_t& index : states) index = automaton.states[index].next;
  close(automaton, states, {});
}

}  // namespace

std::vector<std::optional<std::string>> leading_segments(const Automaton& automaton) {
  const Characters in_segment = ~Characters().set('/');
  std::vector<std::uint32_t> states{automaton.start};
  const auto may_end = [&] { return std::ranges::find(states, 0) != states.end(); };
  const auto readable = [&] {
    Characters next;
    for (const std::uint32_t index : states) next |= automaton.states[index].characters;
    return next;
  };
  std::vector<std::optional<std::string>> segments;
  close(automaton, states, {});
  do {
    advance(automaton, states, '/');
    std::string text;
    for (Characters next; !may_end() && (next = readable()).count() == 1 && !next['/'] &&
                          text.size() < automaton.states.size();) {
      char only = 0;
      while (!next[only]) ++only;
      text += only;
      advance(automaton, states, text.back());
    }
    segments.push_back((readable() & in_segment).none() ? std::optional(text) : std::nullopt);
    close(automaton, states, in_segment);
  } while (!may_end() && segments.size() < max_outline_depth);
  return segments;
}

std::optional<Automaton> Automaton::of_regex(std::string_view expression) {
  return of_text({}, expression);
}

std::optional<Automaton> Automaton::of_text(std::string_view text, std::string_view tail) {
  const std::optional<RegexTree> tree = RegexTree::parse(tail);
  if (!tree || std::ranges::any_of(text, [](char c) { return is_control(c) || (c & 0x80) != 0; }))
    return std::nullopt;
  Automaton automaton{{{State::Kind::accept}}};
  automaton.start = build(automaton, *tree, 0);
  for (std::size_t i = text.size(); i-- > 0;)
    automaton.start = add(automaton, {State::Kind::read, automaton.start, 0, Characters().set(text[i])});
  return automaton.states.size() > max_states ? std::nullopt : std::optional(std::move(automaton));
}

ShortestText shortest_text(std::span<const Automaton* const> wanted,
                           std::span<const Automaton* const> unwanted) {
  return ProductSearch(wanted, unwanted).run();
}

}  // namespace tidegate::routing
