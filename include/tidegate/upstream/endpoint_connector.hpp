#pragma once

#include <memory>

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

}  // namespace tidegate::upstream
