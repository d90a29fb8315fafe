#include "service_changes.hpp"

#include <algorithm>

#include "tidegate/gateway/explain.hpp"
#include "tidegate/net/worker.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"
#include "tidegate/review/route_summary.hpp"

namespace tidegate::review {

namespace {

constexpr std::size_t max_names = 10'000;
constexpr std::size_t max_examples = 20;

std::string with_wildcards_as(std::string_view pattern, std::string_view text) {
  std::string name;
  for (const char c : pattern) name += c == '*' ? text : std::string_view(&c, 1);
  return name;
}

/// A name for each pattern, and for each pair that a wildcard lets overlap.
std::set<std::string> telling_names(const gateway::Snapshot& before, const proxy::Route& now) {
  std::set<std::string> patterns;
  const auto add = [&](const proxy::Route& route) {
    if (!route.services) return;
    for (const auto* list : {&route.options->services->only, &route.options->services->except})
      patterns.insert(list->begin(), list->end());
  };
  add(now);
  for (const auto& route : before.routes) add(*route);
  std::set<std::string> names;
  for (const std::string& pattern : patterns) names.insert(with_wildcards_as(pattern, "x"));
  for (const std::string& outer : patterns) {
    for (auto inner = patterns.begin();
         inner != patterns.end() && contains(outer, "*") && names.size() < max_names; ++inner)
      names.insert(with_wildcards_as(outer, with_wildcards_as(*inner, "x")));
  }
  return names;
}

bool reaches(const proxy::Route* route, const discovery::Catalog& catalog, const std::string& name) {
  return route != nullptr && route->services &&
         route->options->services->catalog.prefix() == catalog.prefix() &&
         route->options->services->allows(name);
}

const proxy::Route* better_guard(const gateway::Snapshot& before, const proxy::Route& now,
                                 const std::string& name) {
  const proxy::Route* found = nullptr;
  for (const auto& route : before.routes) {
    if (!reaches(route.get(), now.options->services->catalog, name)) continue;
    if (weakened_auth(*route, now).empty()) return nullptr;
    found = route.get();
  }
  return found;
}

routing::SampleRequest asking_for(routing::SampleRequest sample, const proxy::Route& route,
                                  const std::string& name) {
  const std::size_t path_start = sample.url.find('/', sample.url.find("//") + 2);
  const routing::PathPattern prefix = route.options->match.path_patterns().front();
  sample.url.replace(path_start, sample.url.find('?') - path_start,
                     std::string(http::without_final_slash(prefix.text)) + "/" + name);
  return sample;
}

}  // namespace

std::vector<ServiceChange> service_changes(const gateway::Snapshot& before, const proxy::Route* old,
                                           const gateway::Snapshot& after, std::size_t position,
                                           const routing::SampleRequest& sample) {
  const proxy::Route& now = *after.routes[position];
  const proxy::ServicesOptions& services = *now.options->services;
  std::vector<ServiceChange> changes;
  // By what they show: a closed service, an opened one, and one that lost its guard.
  std::array<std::size_t, 3> counts{};
  net::Worker("diff").call([&] {
    for (const std::string& name : telling_names(before, now)) {
      const bool is_allowed = services.allows(name);
      if (is_allowed == reaches(old, services.catalog, name)) continue;
      ServiceChange change{is_allowed, asking_for(sample, now, name),
                           is_allowed ? better_guard(before, now, name) : nullptr};
      const proxy::SimulatedExchange exchange;
      gateway::fill_exchange(after, change.sample, *exchange);
      // Another route may take that very service's requests.
      if (after.find_route(*exchange) == position && counts[change.guarded_by != nullptr ? 2
                                                            : is_allowed                 ? 1
                                                                         : 0]++ < max_examples)
        changes.push_back(std::move(change));
    }
  });
  return changes;
}

}  // namespace tidegate::review
