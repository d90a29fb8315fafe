#include "fences.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::gateway {

using routing::PathPattern;

void Fences::check_route(const proxy::RouteOptions& route, const filters::Chain& chain) {
  if (options_.files[route.place.at.document].is_object) return check_tenant_route(route, chain);
  const IncludeOptions* fence = options_.include_of(route.place.at);
  if (fence == nullptr) return;
  if (!fence->hosts.empty() && !fence->is_assumed && !route.match.has_assumed_hosts)
    check_hosts(route, *fence);
  if (!fence->prefixes.empty() && !fence->is_assumed && !route.match.has_assumed_path)
    check_paths(route, *fence);
  if (fence->allows_skipping()) return;
  for (const filters::Entry* entry : chain.left_out)
    reader_.error(
        route.place,
        fmt::format("route \"{}\" skips or replaces the top-level {} {}, which needs may_skip: true {}",
                    route.name, entry->type, reader_.locate(entry->place.at, route.place.at),
                    reader_.locate(fence->place.at, route.place.at)));
}

void Fences::check_tenant_route(const proxy::RouteOptions& route, const filters::Chain& chain) const {
  for (const filters::Entry* shared : chain.left_out) {
    const auto own = std::ranges::find(route.filters, shared->type, &filters::Entry::type);
    reader_.error(own != route.filters.end() ? own->place : route.place,
                  fmt::format("would replace the gateway's own {} filter", shared->type));
  }
}

void Fences::refuse(const proxy::RouteOptions& route, const IncludeOptions& fence, std::string_view what,
                    std::string_view allowed) const {
  reader_.error({route.place.at, route.place.path + ".match"},
                fmt::format("route \"{}\" {}, outside the fence {}, which allows {}", route.name, what,
                            reader_.locate(fence.place.at, route.place.at), allowed));
}

void Fences::check_hosts(const proxy::RouteOptions& route, const IncludeOptions& fence) const {
  const auto refuse_for = [&](std::string_view what) {
    refuse(route, fence, what, fmt::format("hosts: [{}]", fmt::join(fence.hosts, ", ")));
  };
  if (route.match.hosts.empty()) refuse_for("names no hosts, and so matches others");
  for (const std::string& host : route.match.hosts) {
    if (std::ranges::none_of(fence.hosts,
                             [&](const std::string& allowed) { return routing::host_fits(host, allowed); }))
      refuse_for("matches the host " + host);
  }
}

void Fences::check_paths(const proxy::RouteOptions& route, const IncludeOptions& fence) {
  // For all regexes whose first segments do not settle it.
  constexpr std::size_t max_steps = 50'000'000;
  routing::Solver::Demands<PathPattern> outside;
  for (const std::string& prefix : fence.prefixes)
    outside.unwanted.push_back({PathPattern::Kind::prefix, prefix});
  for (const PathPattern& pattern : route.match.path_patterns()) {
    std::string start;
    for (const auto& segment : solver_.outline_of(pattern).segments) start += "/" + segment.value_or("{}");
    if (std::ranges::any_of(outside.unwanted, [&](const PathPattern& prefix) { return prefix.fits(start); }))
      continue;
    outside.wanted = {pattern};
    std::string path;
    const routing::Found found =
        solver_.steps() < max_steps ? solver_.find_path(outside, path) : routing::Found::too_hard;
    if (found != routing::Found::no)
      refuse(route, fence,
             found == routing::Found::yes
                 ? "matches " + path
                 : "has a regex that does not plainly start with a prefix, and may match",
             fmt::format("prefixes: [{}]", fmt::join(fence.prefixes, ", ")));
  }
}

void Fences::add_limit(std::string_view name, const config::Place& place) {
  if (options_.files.size() > 1) limits_[std::string(name)].try_emplace(place.at.document, place);
}

void Fences::check_limits() const {
  for (const auto& [name, places] : limits_) {
    if (places.size() == 1) continue;
    for (const auto& [document, place] : places) {
      const IncludeOptions* fence = options_.include_of(place.at);
      if (fence == nullptr || !fence->has_fence()) continue;
      const auto other = places.begin()->first == document ? std::next(places.begin()) : places.begin();
      reader_.error(place, fmt::format("the limit name \"{}\" is also used {}; behind a fence, a limit of "
                                       "another file is reached through a filter set",
                                       name, reader_.locate(other->second.at, place.at)));
    }
  }
}

}  // namespace tidegate::gateway
