#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tidegate/cache/purge.hpp"
#include "tidegate/cache/store.hpp"
#include "tidegate/net/resolver.hpp"
#include "tidegate/redis/client.hpp"

namespace tidegate::cache {

/// Tells the other gateways of the Redis, on the calling worker. `value` is as `Purge::parse` takes it.
/// `done` gets why it failed, or empty text.
void announce_purge(redis::Client& redis, Purge::Kind kind, std::string_view value,
                    std::function<void(std::string)> done);

/// Applies to a store what the other gateways announce, also what they did while Redis was out of reach.
class FleetPurges {
 public:
  FleetPurges(std::shared_ptr<Store> store, std::shared_ptr<redis::Client> redis)
      : store_(std::move(store)), redis_(std::move(redis)) {}

  std::shared_ptr<void> start_background_task(net::Resolver& resolver) const;

 private:
  std::shared_ptr<Store> store_;
  std::shared_ptr<redis::Client> redis_;
};

}  // namespace tidegate::cache
