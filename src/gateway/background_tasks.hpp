#pragma once

#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/upstream/endpoint_manager.hpp"

namespace tidegate::gateway {

/// The background work that a config needs: health checks, DNS, Redis, key sets and sweeps.
class BackgroundTasks {
 public:
  explicit BackgroundTasks(net::Resolver::Lookup lookup) : resolver_(std::move(lookup)) {}

  /// Starts what is new, and gives what stays its new settings.
  void apply(const Snapshot& snapshot);
  /// Ends what the snapshot no longer has. Until then, workers under the old config can still use it.
  void drop_all_but(const Snapshot& snapshot);

  const std::map<std::string, std::unique_ptr<upstream::EndpointManager>>& endpoint_managers() const {
    return endpoint_managers_;
  }

 private:
  net::Resolver resolver_;
  std::map<std::string, std::unique_ptr<upstream::EndpointManager>> endpoint_managers_;
  std::map<std::string, std::shared_ptr<void>> tasks_;
};

}  // namespace tidegate::gateway
