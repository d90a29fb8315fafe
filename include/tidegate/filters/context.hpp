#pragma once

#include <set>

#include "tidegate/auth/consumers.hpp"
#include "tidegate/ratelimit/limits.hpp"
#include "tidegate/runtime/state_store.hpp"
#include "tidegate/upstream/upstream.hpp"

namespace tidegate::auth {
class Introspector;
}

namespace tidegate::cache {
struct Environment;
}

namespace tidegate::compression {
struct Stats;
}

namespace tidegate::ratelimit {
struct ConcurrencyLimit;
}

namespace tidegate::script {
struct Environment;
}

namespace tidegate::filters {

/// What a filter can ask for, and add to, while it is prepared.
struct Context {
  /// Reports a fault in one of the filter's keys.
  void error(std::string_view key, std::string_view message) const {
    reader.error({place.at, key.empty() ? place.path : place.path + "." + std::string(key)},
                 std::string(message) + use_of_set);
  }

  config::Reader& reader;
  runtime::StateStore& state;
  std::shared_ptr<const auth::Consumers> consumers;
  /// Null without a `redis` block.
  std::shared_ptr<redis::Client> redis;
  std::function<upstream::UpstreamClient(const std::string& upstream)> upstream_client;

  std::map<std::string, std::shared_ptr<const ratelimit::Limit>> limits;
  /// Where each was first written.
  std::map<std::string, config::Position> limit_places;
  std::map<std::string, std::shared_ptr<const ratelimit::ConcurrencyLimit>> concurrency_limits;
  /// Of the key sets that filters share.
  std::map<std::string, Duration> refresh_intervals;
  /// Query parameters that hold credentials, and are masked in the access log.
  std::vector<std::string> secret_parameters;
  /// The same for headers, in lower case.
  TextSet secret_headers{"authorization"};
  TextSet secret_cookies;
  std::set<std::shared_ptr<const auth::Introspector>> introspectors;
  /// Made on first use.
  std::function<std::shared_ptr<script::Environment>()> script_environment;
  std::function<std::shared_ptr<cache::Environment>()> cache_environment;
  /// Null until a filter needs them.
  std::shared_ptr<compression::Stats> compression_stats;
  /// Whether any listener asks for certificates.
  bool has_client_ca = false;

  // These are about the list that the filter is in.
  config::Place place;
  /// The entry's own id, or else the set that it comes from, or empty text.
  std::string_view entry_name;
  /// For an entry of a filter set: who uses it, as the end of a message.
  std::string use_of_set;
  /// Whether the first release could have had the entry, in its form and at its place.
  bool may_be_from_first_release = true;
  /// Empty for the top-level lists.
  std::string_view route;
  /// The route's path parameters, or those of all routes.
  TextSet parameters;
  int unnamed_limits = 0;
  int unnamed_concurrency_limits = 0;
};

}  // namespace tidegate::filters
