#include "priorities.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <tuple>

#include "tidegate/routing/request_search.hpp"

namespace tidegate::importers {

using routing::Match;
using routing::PathPattern;

namespace {

constexpr std::size_t max_steps = 30'000'000;

/// How one rule of precedence places a route against another, over the requests that both take.
enum class Standing { may_lose, never_loses, wins };

template <class Part>
Standing standing_over(const std::vector<Part>& ours, const std::vector<Part>& theirs, const auto& overlap,
                       const auto& outranks) {
  Standing standing = Standing::wins;
  for (const Part& one : ours) {
    for (const Part& other : theirs) {
      if (!overlap(one, other)) continue;
      if (outranks(other, one)) return Standing::may_lose;
      if (!outranks(one, other)) standing = Standing::never_loses;
    }
  }
  return standing;
}

Standing by_host(const Match& ours, const Match& theirs) {
  if (ours.hosts.empty()) return theirs.hosts.empty() ? Standing::never_loses : Standing::may_lose;
  const auto rank_of = [](const std::string& host) { return std::pair(!host.starts_with('*'), host.size()); };
  return standing_over(
      ours.hosts, theirs.hosts,
      [](const std::string& one, const std::string& other) {
        return routing::host_fits(one, other) || routing::host_fits(other, one);
      },
      [&](const std::string& one, const std::string& other) { return rank_of(one) > rank_of(other); });
}

/// Whether the first wins with no priority.
bool wins_anyway(const Match& ours, const Match& theirs, bool is_earlier) {
  Standing standing = by_host(ours, theirs);
  if (standing == Standing::never_loses)
    standing = standing_over(ours.path_patterns(), theirs.path_patterns(),
                             std::mem_fn(&PathPattern::may_overlap), std::mem_fn(&PathPattern::outranks));
  const auto conditions_of = [](const Match& match, bool comes_first) {
    return std::tuple(!match.methods.empty(), match.header_condition_count(), match.query.size(),
                      comes_first);
  };
  return standing == Standing::wins || (standing == Standing::never_loses &&
                                        conditions_of(ours, is_earlier) > conditions_of(theirs, !is_earlier));
}

/// False only if no request fits both.
bool may_share_requests(const Match& one, const Match& other, routing::Solver& solver) {
  if (!one.methods.empty() && !other.methods.empty() &&
      std::ranges::find_first_of(one.methods, other.methods) == one.methods.end())
    return false;
  std::string path;
  for (const PathPattern& ours : one.path_patterns()) {
    for (const PathPattern& theirs : other.path_patterns()) {
      if (ours.may_overlap(theirs) &&
          (solver.steps() > max_steps || solver.find_path({{ours, theirs}}, path) != routing::Found::no))
        return true;
    }
  }
  return false;
}

}  // namespace

void assign_priorities(std::vector<Route>& routes, const routing::Router& router) {
  std::vector<std::size_t> worst_first(routes.size());
  std::iota(worst_first.begin(), worst_first.end(), 0);
  std::ranges::stable_sort(
      worst_first, std::greater(), [&](std::size_t route) -> const auto& { return routes[route].rank; });

  std::vector<std::vector<std::size_t>> to_beat(routes.size());
  const std::array<routing::RequestSearch::Listener, 1> listeners{};
  const std::vector<bool> all(routes.size(), true);
  const bool is_complete =
      routing::RequestSearch(router, router, listeners, {}, max_steps)
          .for_each_overlap(std::vector<bool>(routes.size()), all, [&](std::size_t one, std::size_t other) {
            if (routes[one].rank < routes[other].rank) to_beat[one].push_back(other);
          });

  routing::Solver solver;
  int position = 0;
  for (const std::size_t route : worst_first) {
    int& priority = routes[route].priority;
    // With too many overlaps to look at, every route gets its own.
    priority = is_complete ? 0 : position++;
    const Match& ours = *router.entries()[route].match;
    for (const std::size_t other : to_beat[route]) {
      const Match& theirs = *router.entries()[other].match;
      if (routes[other].priority < priority) continue;
      const int needed = routes[other].priority + (wins_anyway(ours, theirs, route < other) ? 0 : 1);
      if (needed > priority && may_share_requests(ours, theirs, solver)) priority = needed;
    }
  }
}

}  // namespace tidegate::importers
