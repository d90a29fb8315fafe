#pragma once

#include "tidegate/auth/consumers.hpp"
#include "tidegate/ratelimit/limits.hpp"
#include "tidegate/runtime/state_store.hpp"
#include "tidegate/upstream/upstream.hpp"

namespace tidegate::filters {

/// What a filter can ask for, and add to, while it is prepared.
struct Context {
  /// Reports a fault in one of the filter's keys.
  void error(std::string_view key, std::string_view message) const {
    reader.error({place.at, key.empty() ? place.path : place.path + "." + std::string(key)}, message);
  }

  config::Reader& reader;
  runtime::StateStore& state;
  std::shared_ptr<const auth::Consumers> consumers;
  /// Null without a `redis` block.
  std::shared_ptr<redis::Client> redis;
  std::function<upstream::UpstreamClient(const std::string& upstream)> upstream_client;

  std::map<std::string, std::shared_ptr<const ratelimit::Limit>> limits;
  /// Of the key sets that filters share.
  std::map<std::string, Duration> refresh_intervals;
  /// Query parameters that hold credentials, and are masked in the access log.
  std::vector<std::string> secret_parameters;

  // These are about the list that the filter is in.
  config::Place place;
  /// Empty for the top-level list.
  std::string_view route;
  /// The route's path parameters, or those of all routes.
  TextSet parameters;
  int unnamed_limits = 0;
};

}  // namespace tidegate::filters
