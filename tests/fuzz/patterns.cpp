#include "../../src/routing/automaton.hpp"
#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "tidegate/routing/replacement.hpp"
#include "tidegate/routing/solver.hpp"

namespace tidegate::test {

namespace {

using routing::Automaton;
using routing::PathPattern;

bool is_printable(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

void check_regex(const routing::Pattern& regex, std::string_view text) {
  routing::Replacement{regex, "<{1}>"}.apply(text);
  const std::optional<Automaton> automaton = Automaton::of_regex(regex.expression());
  const std::optional<Automaton> only_text = is_printable(text) ? Automaton::of_text(text) : std::nullopt;
  if (!automaton || !only_text) return;
  const routing::ShortestText found = routing::shortest_text(std::array{&*automaton, &*only_text}, {});
  require(found.gave_up || found.text.has_value() == regex.matches(text), "the automaton agrees with RE2");
}

void check_paths(const std::vector<PathPattern>& patterns, std::string_view path) {
  routing::Solver solver;
  routing::Solver::Demands<PathPattern> demands;
  for (const PathPattern& pattern : patterns) {
    solver.outline_of(pattern);
    (pattern.fits(path) ? demands.wanted : demands.unwanted).push_back(pattern);
  }
  for (const PathPattern& pattern : demands.wanted)
    require(pattern.may_overlap(demands.wanted.front()), "patterns that fit one path overlap");
  std::string found;
  require(solver.find_path(demands, found) != routing::Found::no, "the solver rules out no path that exists");
}

/// Nothing unless a config could hold it.
std::optional<routing::Match> match_in(std::string_view text) {
  config::Reader reader(config::Document{.read = [text] { return std::string(text); }, .is_confined = true},
                        config::Secrets::all_missing);
  routing::Match match;
  if (const auto root = reader.parse())
    reader.within("match", root->at, [&] { config::Object<routing::Match>{}.read(*root, reader, match); });
  return reader.error_count() == 0 ? std::optional(match) : std::nullopt;
}

}  // namespace

/// A path, a regex, and then a route's `match` on each line.
void fuzz_pattern(std::string_view input) {
  constexpr std::size_t max_matches = 3;
  const std::string_view text = take_until(input, '\n');
  std::optional<routing::Pattern> regex;
  // A tenant's is quick to compile.
  unless_refused<config::Invalid>([&] { regex = routing::Pattern::parse(take_until(input, '\n'), true); });
  if (regex) check_regex(*regex, text);

  Arena arena;
  const bool is_target =
      text.starts_with('/') && is_printable(text) && text.find_first_of(" ?#") == text.npos;
  const std::optional<http::Path> path = is_target ? http::normalize_path(text, arena) : std::nullopt;
  if (!path) return;
  std::vector<routing::Match> matches;
  while (!input.empty() && matches.size() < max_matches)
    matches.push_back(match_in(take_until(input, '\n')).value_or(routing::Match{}));
  std::vector<PathPattern> patterns;
  if (regex) patterns.push_back({PathPattern::Kind::regex, regex->text(), &*regex});
  for (const routing::Match& match : matches)
    std::ranges::copy(match.path_patterns(), std::back_inserter(patterns));
  check_paths(patterns, path->matched);
}

}  // namespace tidegate::test
