#include "tidegate/upstream/pinned_pools.hpp"

#include <algorithm>

namespace tidegate::upstream {

namespace {

// Authentication ends with the connection, so that must outlast the pauses between a person's clicks.
constexpr Duration least_idle_timeout = 60s;

}  // namespace

bool PinnedPools::has_connection_auth(const http::Request& request) {
  return std::ranges::any_of(request.headers, [](const http::Header& header) {
    return header.field == http::Field::authorization &&
           (istarts_with(header.value, "NTLM") || istarts_with(header.value, "Nego") ||
            istarts_with(header.value, "Kerberos"));
  });
}

std::optional<std::size_t> PinnedPools::position_in(const Upstream& upstream,
                                                    const EndpointSet& endpoints) const {
  const auto pin = pins_.find(&upstream);
  if (pin == pins_.end() || pin->second.endpoint->availability == balance::Availability::out)
    return std::nullopt;
  const auto found = endpoints.positions.find(pin->second.endpoint.get());
  return found != endpoints.positions.end() ? std::optional(found->second) : std::nullopt;
}

http::Pool* PinnedPools::pool(const Upstream& upstream, const EndpointSet& endpoints, std::size_t position,
                              const http::Request& request) {
  const EndpointSet::Entry& entry = endpoints.entries[position];
  auto pin = pins_.find(&upstream);
  if (pin == pins_.end() || pin->second.connector.lock() != entry.connector) {
    if (!has_connection_auth(request)) {
      // The endpoint failed or was replaced, and its authenticated connection is of no more use.
      pins_.erase(&upstream);
      return nullptr;
    }
    std::erase_if(pins_, [](const auto& other) { return other.second.connector.expired(); });
    pin = pins_.insert_or_assign(&upstream, Pin{entry.endpoint, entry.connector}).first;
  }

  const bool apart = request.tunnel != nullptr && entry.connector->make_tunnel_pool;
  std::unique_ptr<http::Pool>& pool = pin->second.pools[apart ? 1 : 0];
  if (!pool) pool = entry.connector->make_private_pool(apart);
  pool->settings = endpoints.settings->pool_settings;
  pool->settings.max_idle = 1;
  pool->settings.idle_timeout = std::max(pool->settings.idle_timeout, least_idle_timeout);
  return pool.get();
}

}  // namespace tidegate::upstream
