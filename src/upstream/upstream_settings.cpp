#include "tidegate/upstream/upstream_settings.hpp"

#include "tidegate/http1/http1.hpp"
#include "tidegate/http2/http2.hpp"

namespace tidegate::upstream {

namespace {

using balance::Availability;

PoolMaker pool_maker(Protocol protocol, const http::Destination& destination,
                     const std::shared_ptr<ThreadPool>& threads,
                     ThreadAffinity affinity = ThreadAffinity::all_threads) {
  PoolMaker direct = [protocol, destination] { return make_pool(protocol, destination); };
  return threads ? pools_on_threads(threads, std::move(direct), affinity) : direct;
}

/// Traffic stays in the local zone until under 70% of the weight there is usable, and then spills over in
/// proportion.
std::size_t first_group(const balance::PickContext& context, std::int64_t usable, std::int64_t total) {
  if (10 * usable >= 7 * total) return Health::local_zone;
  const double share = static_cast<double>(usable) / (0.7 * static_cast<double>(total));
  return Random(context.hash != 0 ? ~context.hash : context.random.next()).percent(100 * share)
             ? Health::local_zone
             : Health::other_zones;
}

}  // namespace

std::unique_ptr<http::Pool> make_pool(Protocol protocol, http::Destination destination) {
  return (protocol == Protocol::http2 ? http2::make_pool : http1::make_pool)(std::move(destination));
}

EndpointConnector::EndpointConnector(http::Destination to, Protocol speaks,
                                     std::shared_ptr<ThreadPool> on_threads)
    : destination(std::move(to)),
      protocol(speaks),
      threads(std::move(on_threads)),
      make_pool(pool_maker(speaks, destination, threads)) {
  if (speaks != Protocol::http1) make_tunnel_pool = pool_maker(Protocol::http1, destination, threads);
}

std::unique_ptr<http::Pool> EndpointConnector::make_private_pool(bool tunnels) const {
  return pool_maker(tunnels ? Protocol::http1 : protocol, destination, threads, ThreadAffinity::one_thread)();
}

std::optional<std::size_t> UpstreamSettings::pick(balance::PickContext& context, const Health& health,
                                                  std::uint32_t in_flight) const {
  for (const Availability availability :
       {Availability::available, Availability::unprobed, Availability::ejected}) {
    const std::array<std::int64_t, 2> usable = {health.weight(Health::local_zone, availability),
                                                health.weight(Health::other_zones, availability)};
    if (usable[Health::local_zone] + usable[Health::other_zones] <= 0) continue;
    context.availability = availability;
    const std::size_t first =
        usable[Health::other_zones] > 0
            ? first_group(context, usable[Health::local_zone], groups[Health::local_zone].weight)
            : Health::local_zone;
    while (true) {
      for (const std::size_t group : {first, 1 - first}) {
        if (usable[group] <= 0 || !groups[group].balancer) continue;
        if (watches_load) context.load_per_weight = (in_flight + 1.0) / static_cast<double>(usable[group]);
        if (const balance::Member* member = groups[group].balancer->pick(context))
          return positions.find(member)->second;
      }
      // A cold endpoint is better than one that was tried, and that is better than none.
      if (std::exchange(context.slow_start, 0s) == 0s && std::exchange(context.avoid, {}).empty()) break;
    }
  }
  return std::nullopt;
}

}  // namespace tidegate::upstream
