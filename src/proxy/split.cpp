#include "tidegate/proxy/split.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "tidegate/base/random.hpp"
#include "tidegate/upstream/pinned_pools.hpp"

namespace tidegate::proxy {

namespace {

/// Weighted rendezvous hashing. A destination's score depends on no other, so a change to one weight moves
/// keys only to or from that destination, whatever their number and order.
template <class MayTake>
const Destination* best_for(std::uint64_t hash, std::span<const Destination> destinations,
                            const MayTake& may_take) {
  const Destination* best = nullptr;
  double best_score = 0;
  for (const Destination& destination : destinations) {
    const double uniform = (static_cast<double>(mix(hash ^ destination.name_hash) >> 12) + 0.5) * 0x1p-52;
    const double score = destination.weight / -std::log(uniform);
    if (score <= best_score || !may_take(destination)) continue;
    best = &destination;
    best_score = score;
  }
  return best;
}

const Destination* draw(std::span<const Destination> destinations) {
  std::uint64_t total = 0;
  for (const Destination& destination : destinations) total += destination.weight;
  const Destination* drawn = destinations.data();
  for (std::uint64_t left = thread_random().below(total); left >= drawn->weight; ++drawn)
    left -= drawn->weight;
  return drawn;
}

}  // namespace

void SplitOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.add("split", weights, Map{Reference("upstream"), Integer{0, 1'000'000}},
             "Upstreams, and the weight of each.");
  fields.add("split_by", key.parts, http::Key::format(),
             "A key, each value of which stays on one side of the split.");
  fields.add("split_override", override_key, Optional{Parsed<http::Attribute>{}},
             "A key whose value may name one of the split's upstreams, even at weight 0.");
  if (!fields.dumping() || !weights.empty())
    fields.add("split_failover", fails_over, Boolean{},
               "An upstream whose breaker is open, or that has no endpoint, gives its share to the others.");
  if (!fields.checking()) return;
  for (const std::string_view name : {"split_by", "split_override", "split_failover"}) {
    if (fields.has(name) && !fields.has("split")) fields.error(name, "needs a \"split\"");
  }
  const auto weighted = std::ranges::count_if(weights, [](const auto& part) { return part.second > 0; });
  if (fields.has("split") && weighted == 0) fields.error("split", "needs a weight above 0");
  if (fails_over && weighted == 1)
    fields.note("split_failover",
                "has no effect while only one upstream has a weight above 0; for a standby, use fallback");
  if (key.uses(http::Attribute::Kind::all))
    fields.error("split_by", "\"all\" would send every request to one upstream");
}

bool Destination::takes_calls() const {
  using balance::Availability;
  upstream::Upstream& target = *upstream_client.upstream;
  // In a config that is not being served, nothing is known of the endpoints.
  if (target.version() == 0) return lists_endpoints;
  return (target.health.has_any(Availability::available) || target.health.has_any(Availability::unprobed)) &&
         upstream_client.deciding_breaker().would_admit(net::now());
}

SplitChoice choose_in_split(std::span<const Destination> destinations, const SplitOptions& options,
                            http::Exchange& exchange) {
  using By = SplitChoice::By;
  if (const auto named = options.override_key ? options.override_key->read(exchange) : std::nullopt) {
    for (const Destination& destination : destinations) {
      if (destination.name() == *named) return {&destination, By::override_key};
    }
  }
  // An NTLM or Negotiate handshake takes several requests, which must all reach one side of the split.
  if (const upstream::PinnedPools* pinned = upstream::PinnedPools::of(exchange)) {
    for (const Destination& destination : destinations) {
      if (destination.weight > 0 && pinned->has(*destination.upstream_client.upstream) &&
          (!options.fails_over || destination.takes_calls()))
        return {&destination, By::sign_in};
    }
  }
  const By by = options.key.parts.empty() ? By::draw : By::key;
  const std::uint64_t hash = by == By::key ? options.key.hash(exchange, http::Key::Ipv6::network).high : 0;
  const Destination* first = by == By::key
                                 ? best_for(hash, destinations, [](const Destination&) { return true; })
                                 : draw(destinations);
  if (!options.fails_over || first->takes_calls()) return {first, by};
  const Destination* other = best_for(by == By::key ? hash : thread_random().next(), destinations,
                                      std::mem_fn(&Destination::takes_calls));
  return {other != nullptr ? other : first, by, other != nullptr};
}

}  // namespace tidegate::proxy
