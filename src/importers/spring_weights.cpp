#include "spring_weights.hpp"

#include <algorithm>
#include <map>

#include "tidegate/routing/rewrite.hpp"

namespace tidegate::importers {

namespace {

bool differs_only_in_upstream(Route one, Route other) {
  for (Route* route : {&one, &other}) {
    if (!route->action.get("upstream")) return false;
    route->action.set("upstream", {});
    route->rewrite.set(
        "host", only_if(static_cast<bool>(route->rewrite.get("host")), routing::Rewrite::endpoint_host));
    for (Filter& filter : route->filters) filter.scope.clear();
  }
  return one.match == other.match && one.rewrite == other.rewrite && one.filters == other.filters &&
         one.action == other.action;
}

void split_among(const std::vector<SpringRoutes*>& group) {
  std::vector<Route>& first = group.front()->routes;
  for (std::size_t i = 0; i < first.size(); ++i) {
    std::map<std::string, std::int64_t> weights;
    for (const SpringRoutes* each : group)
      weights[each->routes[i].action.get("upstream").text()] += each->weight;
    Yaml action;
    for (const auto& [upstream, weight] : weights) action.set("split", upstream, weight);
    first[i].action.set("upstream", {});
    action.merge(first[i].action);
    first[i].action = std::move(action);
    for (auto each = group.begin() + 1; each != group.end(); ++each) {
      if (first[i].rewrite != (*each)->routes[i].rewrite)
        first[i].rewrite.set("host", routing::Rewrite::endpoint_host);
      first[i].notes.append((*each)->routes[i].notes);
    }
  }
}

}  // namespace

void join_weighted(std::span<SpringRoutes> definitions) {
  std::map<std::string, std::vector<SpringRoutes*>> groups;
  for (SpringRoutes& each : definitions) {
    if (!each.weight_group.empty() && !each.routes.empty()) groups[each.weight_group].push_back(&each);
  }
  for (auto& [name, group] : groups) {
    if (group.size() == 1) continue;
    const std::vector<Route>& first = group.front()->routes;
    if (std::ranges::all_of(group, [&](const SpringRoutes* each) {
          return std::ranges::equal(first, each->routes, differs_only_in_upstream);
        })) {
      split_among(group);
      for (auto each = group.begin() + 1; each != group.end(); ++each) (*each)->routes.clear();
      continue;
    }
    // The heaviest goes first, in the place of the group.
    std::ranges::stable_sort(group, std::greater(), &SpringRoutes::weight);
    std::vector<std::int64_t> best = group.front()->routes.front().rank;
    for (const SpringRoutes* each : group) best = std::min(best, each->routes.front().rank);
    for (std::size_t place = 0; place < group.size(); ++place) {
      for (Route& route : group[place]->routes)
        (route.rank = best).push_back(static_cast<std::int64_t>(place));
    }
    Route& heaviest = group.front()->routes.front();
    heaviest.notes.leave_out(heaviest.at,
                             fmt::format("the weights of the group {}, whose routes differ in more than "
                                         "their uri; the heaviest takes all that it matches",
                                         name));
  }
}

}  // namespace tidegate::importers
