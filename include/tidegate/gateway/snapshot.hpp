#pragma once

#include "tidegate/gateway/options.hpp"
#include "tidegate/proxy/route_table.hpp"
#include "tidegate/ratelimit/limits.hpp"

namespace tidegate::gateway {

/// One loaded config, ready to serve. It never changes, and making it touches nothing that is live.
struct Snapshot : proxy::RouteTable {
  Options options;
  runtime::StateStore state;
  std::map<std::string, std::shared_ptr<upstream::Upstream>> upstreams;
  std::map<std::string, std::shared_ptr<const ratelimit::Limit>> limits;
  std::shared_ptr<redis::Client> redis;
  std::shared_ptr<redis::Membership> redis_membership;
  /// Text that the admin pages hide.
  TextSet secrets;
};

struct Loaded {
  /// Null if there are errors.
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
  std::vector<std::filesystem::path> files;
};

/// Reads a config. State that it shares by name with `previous`, which may be null, is the same state.
Loaded load(const std::filesystem::path& file, const Snapshot* previous = nullptr);

}  // namespace tidegate::gateway
