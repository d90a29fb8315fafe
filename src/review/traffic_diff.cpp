#include "tidegate/review/traffic_diff.hpp"

#include <algorithm>
#include <tuple>

#include "service_changes.hpp"
#include "tidegate/gateway/route_search.hpp"

namespace tidegate::review {

using routing::Found;
using routing::RouteIndex;

namespace {

/// Marks all but the most that can be in rising order.
std::vector<bool> out_of_order(const std::vector<std::size_t>& values) {
  // For each length, where the rising run with the lowest end ends.
  std::vector<std::size_t> ends;
  std::vector<std::size_t> previous(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto place =
        std::ranges::lower_bound(ends, values[i], {}, [&](std::size_t end) { return values[end]; });
    if (place != ends.begin()) previous[i] = *std::prev(place);
    place == ends.end() ? ends.push_back(i) : void(*place = i);
  }
  std::vector<bool> marks(values.size(), true);
  for (std::size_t left = ends.size(), i = left > 0 ? ends.back() : 0; left > 0; --left, i = previous[i])
    marks[i] = false;
  return marks;
}

/// Which routes of two configs are the same one, and which could take other requests than before. A request
/// between two routes that are both unmarked stays where it is, since they match and rank as they did.
struct Pairing {
  Pairing(const gateway::Snapshot& before, const gateway::Snapshot& after, bool renames_listeners)
      : old_index(after.routes.size()),
        marked_before(before.routes.size(), true),
        marked_after(after.routes.size(), true) {
    std::unordered_map<std::string_view, std::size_t> by_name;
    for (std::size_t i = 0; i < before.routes.size(); ++i)
      by_name.emplace(before.routes[i]->options->name, i);
    std::vector<std::size_t> kept_before;
    std::vector<std::size_t> kept_after;
    for (std::size_t to = 0; to < after.routes.size(); ++to) {
      const proxy::RouteOptions& now = *after.routes[to]->options;
      const auto found = by_name.find(now.name);
      if (found == by_name.end()) continue;
      const proxy::RouteOptions& old = *before.routes[old_index[to].emplace(found->second)]->options;
      if (old.priority != now.priority || (renames_listeners && !now.match.listeners.empty()) ||
          config::to_json(old.match) != config::to_json(now.match))
        continue;
      kept_before.push_back(found->second);
      kept_after.push_back(to);
    }
    const std::vector<bool> is_reordered = out_of_order(kept_before);
    for (std::size_t i = 0; i < is_reordered.size(); ++i)
      marked_before[kept_before[i]] = marked_after[kept_after[i]] = is_reordered[i];
  }

  bool marks_any() const {
    return std::ranges::count(marked_before, true) + std::ranges::count(marked_after, true) > 0;
  }

  /// By new index.
  std::vector<RouteIndex> old_index;
  std::vector<bool> marked_before;
  std::vector<bool> marked_after;
};

/// A stand-in for a missing variable says nothing of what its route really matches.
std::set<std::string> routes_with_unknown_match(const gateway::Snapshot& before,
                                                const gateway::Snapshot& after, const Pairing& pairing) {
  std::set<std::string> names;
  const bool any_may_move = pairing.marks_any();
  for (const gateway::Snapshot* snapshot : {&before, &after}) {
    for (const auto& route : snapshot->options.routes) {
      if (route->match.has_assumed_path && any_may_move) names.insert(route->name);
    }
  }
  for (std::size_t to = 0; to < after.routes.size(); ++to) {
    const RouteIndex from = pairing.old_index[to];
    const proxy::RouteOptions& now = *after.routes[to]->options;
    if (from && before.routes[*from]->options->match.assumed_expressions != now.match.assumed_expressions)
      names.insert(now.name);
  }
  return names;
}

std::set<std::string> listeners_that_lose_client_ca(const gateway::Options& before,
                                                    const gateway::Options& after) {
  const auto asks = [](const server::ListenerOptions& listener) {
    return listener.tls && listener.tls->demands_certificate();
  };
  std::set<std::string> names;
  for (const auto& [old, now] : gateway::paired_listeners(before, after)) {
    if (asks(*old) && !asks(*now)) names.insert(now->name_or_address());
  }
  return names;
}

}  // namespace

TrafficDiff::TrafficDiff(const gateway::Snapshot& before, const gateway::Snapshot& after) {
  const auto listeners = gateway::common_listeners(before.options, after.options);
  const Pairing pairing(before, after, std::ranges::any_of(listeners, [](const auto& each) {
                          return each.names[0] != each.names[1];
                        }));
  unknown_matches = routes_with_unknown_match(before, after, pairing);
  opened_listeners = listeners_that_lose_client_ca(before.options, after.options);
  TextSet secrets = before.secrets;
  secrets.insert(after.secrets.begin(), after.secrets.end());
  routing::RequestSearch search(*before.router, *after.router, listeners, std::move(secrets), max_steps);
  const auto find = [&](RouteIndex from, RouteIndex to) -> std::optional<Flow> {
    routing::RequestSearch::Result result = search.find(from, to, max_scopes);
    if (result.found == Found::no) return std::nullopt;
    return Flow{
        from ? RouteSummary(*before.routes[*from], before) : RouteSummary(),
        to ? RouteSummary(*after.routes[*to], after) : RouteSummary(),
        result.found == Found::yes ? std::optional(std::move(result.sample)) : std::nullopt,
        std::move(result.scopes),
        from && to ? weakened_auth(*before.routes[*from], *after.routes[*to]) : std::vector<std::string>()};
  };
  const auto add_move = [&](RouteIndex from, RouteIndex to) {
    std::optional<Flow> flow = search.is_exhausted() ? std::nullopt : find(from, to);
    if (flow && (flow->sample || !search.is_exhausted()))
      (flow->sample ? moved : undecided).push_back(std::move(*flow));
  };

  for (std::size_t to = 0; to < after.routes.size(); ++to) {
    const RouteIndex from = pairing.old_index[to];
    if (!from || weakened_auth(*before.routes[*from], *after.routes[to]).empty()) continue;
    if (std::optional<Flow> flow = find(from, to)) weakened_in_place.push_back(std::move(*flow));
  }
  for (std::size_t to = 0; to < after.routes.size(); ++to) {
    const proxy::Route& now = *after.routes[to];
    const RouteIndex from = pairing.old_index[to];
    const std::optional<Flow> flow = now.services ? find(from, to) : std::nullopt;
    if (!flow || !flow->sample) continue;
    for (ServiceChange& change :
         service_changes(before, from ? before.routes[*from].get() : nullptr, after, to, *flow->sample)) {
      if (change.guarded_by != nullptr)
        weakened_in_place.push_back({RouteSummary(*change.guarded_by, before),
                                     flow->to,
                                     change.sample,
                                     {},
                                     weakened_auth(*change.guarded_by, now)});
      if (!change.is_opened)
        moved.push_back({flow->from, {}, std::move(change.sample)});
      else if (from)
        newly_routed.push_back({{}, flow->to, std::move(change.sample)});
    }
  }
  search.for_each_overlap(pairing.marked_before, pairing.marked_after, [&](std::size_t from, std::size_t to) {
    if (pairing.old_index[to] != from) add_move(from, to);
  });
  for (std::size_t from = 0; from < before.routes.size(); ++from) {
    if (pairing.marked_before[from]) add_move(from, std::nullopt);
  }
  is_complete = !search.is_exhausted();
  for (std::size_t to = 0; to < after.routes.size(); ++to) {
    std::optional<Flow> flow = pairing.marked_after[to] ? find(std::nullopt, to) : std::nullopt;
    if (flow && flow->sample) newly_routed.push_back(std::move(*flow));
  }
  for (std::vector<Flow>* flows : {&moved, &undecided}) {
    std::ranges::sort(*flows, {}, [](const Flow& flow) {
      return std::tuple<bool, std::string_view, std::string_view>(flow.weakened.empty(), flow.to.name,
                                                                  flow.from.name);
    });
  }
}

bool TrafficDiff::may_weaken_auth() const {
  const auto weakens = [](const Flow& flow) { return !flow.weakened.empty(); };
  return !weakened_in_place.empty() || std::ranges::any_of(moved, weakens) ||
         std::ranges::any_of(undecided, weakens) || !is_complete || !unknown_matches.empty() ||
         !opened_listeners.empty();
}

}  // namespace tidegate::review
