#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "tidegate/upstream/health.hpp"
#include "tidegate/upstream/options.hpp"
#include "tidegate/upstream/thread_pool_call.hpp"

namespace tidegate::upstream {

/// How to reach one endpoint. Idle connections last for as long as it does.
struct EndpointConnector {
  EndpointConnector(http::Destination to, Protocol speaks, std::shared_ptr<ThreadPool> on_threads);

  /// A pool that shares its connections with no other, also on a bulkhead's threads.
  std::unique_ptr<http::Pool> make_private_pool(bool tunnels) const;

  http::Destination destination;
  Protocol protocol;
  std::shared_ptr<ThreadPool> threads;
  PoolMaker make_pool;
  /// An upgrade needs HTTP/1.1. Empty if `make_pool` gives that.
  PoolMaker make_tunnel_pool;
};

std::unique_ptr<http::Pool> make_pool(Protocol protocol, http::Destination destination);

/// An upstream's settings and endpoints at one moment. It never changes, and requests in flight keep it.
struct UpstreamSettings {
  struct Entry {
    std::shared_ptr<Endpoint> endpoint;
    std::shared_ptr<const EndpointConnector> connector;
    /// As the config has it.
    const EndpointOptions* written;
  };

  struct Group {
    std::vector<balance::Weighted> members;
    std::int64_t weight = 0;
    /// Null if there are no members.
    std::shared_ptr<const balance::Balancer> balancer;
  };

  /// The position in `entries` of the endpoint for a request. It sets the context's availability and load.
  std::optional<std::size_t> pick(balance::PickContext& context, const Health& health,
                                  std::uint32_t in_flight) const;

  std::shared_ptr<const Options> options;
  http::PoolSettings pool_settings;
  resilience::Statuses failure_statuses;
  std::vector<Entry> entries;
  std::unordered_map<const balance::Member*, std::size_t> positions;
  std::array<Group, 2> groups;
  bool hashes = false;
  bool watches_load = false;
  /// Whether a name's first lookup is still under way.
  bool resolving = false;
};

}  // namespace tidegate::upstream
