#include "spring_guards.hpp"

#include <algorithm>

#include "variables.hpp"

namespace tidegate::importers {

namespace {

bool refuses(const Route& route) {
  // Zuul's ignored patterns take every spelling already.
  return route.notes.closes() || (route.rank.front() != ignored_rank &&
                                  parse_number<int>(route.action.get("respond").get("status").text()) >= 400);
}

/// Spring takes any of a name's values, where a condition of ours reads the first, or all as one.
void take_any_value(Route& route) {
  const Yaml match = route.match;
  for (const auto& [name, condition] : match.get("headers").entries()) {
    const std::string regex = condition.get("regex") ? condition.get("regex").text() : condition.text();
    if (name != "Host" && !regex.empty() && !has_variables(regex))
      route.match.set("headers", name, Yaml::map({{"regex", "(?:.*, *)?(?:" + regex + ")(?: *,.*)?"}}));
  }
  for (const std::string_view kind : {"query", "cookies"}) {
    for (const auto& [name, condition] : match.get(kind).entries()) {
      if (condition.get("present")) continue;
      route.match.set(kind, name, Yaml::map({{"present", true}}));
      route.notes.leave_out(
          route.at,
          fmt::format("the value of {}, {}; the route refuses any, so that a second {} cannot get round it",
                      name, condition.flow(), name));
    }
  }
}

}  // namespace

void guard_refusing_routes(Model& model) {
  std::vector<Route>& routes = model.routes;
  const auto first = std::ranges::find_if(routes, refuses);
  const auto forwards = [](const Route& route) {
    return !route.notes.closes() && !route.action.get("respond");
  };
  if (model.notes.closes() || first == routes.end() || std::ranges::none_of(routes, forwards)) return;
  for (Route& route : routes) {
    if (refuses(route)) take_any_value(route);
  }
  Route guard{"paths-with-semicolons", first->at, {INT64_MIN}};
  guard.match.set("regex", ".*;.*");
  guard.notes.close(first->at,
                    "Spring passes over \";...\" in a path, so /a;x/b could get round a route that guards "
                    "/a/**; remove this route if none does");
  routes.push_back(std::move(guard));
}

}  // namespace tidegate::importers
