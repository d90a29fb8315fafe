#include "route_filters.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/filters/route_context.hpp"
#include "tidegate/script/environment.hpp"

namespace tidegate::gateway {

void RouteFilters::add_layers(proxy::Route& route, const filters::Chain& chain) {
  const proxy::RouteOptions& options = *route.options;
  for (const filters::Entry* entry : chain.repeated)
    context_.reader.error(entry->place, fmt::format("is the second {} on route \"{}\", which can run one",
                                                    entry->type, options.name));
  const std::span<const filters::Entry* const> entries = chain.entries;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const filters::Entry& entry = *entries[i];
    const std::shared_ptr<filters::Filter> own = entry.filter->for_route(
        {context_, options.name, entries.first(i), entries.subspan(i + 1),
         [&] { return identity_of(options); }, [&] { return upstream_identity(route); },
         [&] { route.keeps_arrival_headers = true; }});
    route.layers.push_back({entry.type, own ? own : entry.filter, entry.place.at});
  }
}

std::uint64_t RouteFilters::identity_of(const proxy::RouteOptions& route) {
  std::uint64_t identity = hash64(route.name);
  if (route.rewrite) identity = hash64(config::to_json(*route.rewrite), identity);
  if (route.services)
    identity = hash64(route.services->catalog.prefix() + config::to_json(route.services->catalog), identity);
  return identity;
}

std::function<std::uint64_t(http::Exchange&)> RouteFilters::upstream_identity(const proxy::Route& route) {
  if (!identities_) identities_ = std::make_shared<Identities>();
  // A cluster's upstreams are added between its routes.
  for (const auto& [name, options] : std::span(snapshot_.options.upstreams).subspan(identities_->size()))
    (*identities_)[name] = identity_of(name, *options);
  // A service of a registry is named by the path, which is in every key.
  const std::uint64_t fixed = route.options->upstream.empty() ? 0 : identities_->at(route.options->upstream);
  return [&route, fixed, identities = identities_](http::Exchange& exchange) {
    const auto* choice = route.runs_scripts ? exchange.attached<script::UpstreamChoice>() : nullptr;
    if (choice != nullptr && choice->upstream != nullptr)
      return identities->at(choice->upstream->upstream->name);
    return route.options->split.weights.empty() ? fixed : identities->at(route.settle_split(exchange).name());
  };
}

// An upstream is the same service for as long as each config shares an endpoint with the one before.
std::uint64_t RouteFilters::identity_of(const std::string& name, const upstream::Options& options) const {
  if (options.discover) return hash64(name + " " + config::to_json(*options.discover));
  std::vector<std::shared_ptr<std::uint64_t>> kept;
  for (const upstream::EndpointOptions& endpoint : options.endpoints)
    kept.push_back(snapshot_.state.keep<std::uint64_t>(
        fmt::format("identity of {} at {}", name, endpoint.address.text())));
  const auto known = std::ranges::find_if(kept, [](const auto& each) { return *each != 0; });
  const std::uint64_t identity = known != kept.end() ? **known : random_seed() | 1;
  for (const std::shared_ptr<std::uint64_t>& each : kept) {
    if (*each == 0) *each = identity;
  }
  return identity;
}

}  // namespace tidegate::gateway
