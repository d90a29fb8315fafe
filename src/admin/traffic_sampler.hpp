#pragma once

#include <memory>
#include <unordered_map>

#include "tidegate/admin/traffic_history.hpp"
#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::admin {

/// Reads the gateway's running totals, and returns their deltas.
class TrafficSampler {
 public:
  /// Since the last call. What was idle is left out.
  TrafficHistory::CountsBySubject growth(const gateway::Snapshot& snapshot);

 private:
  struct Reading {
    /// Once it has gone, its address may be another's.
    std::weak_ptr<const void> source;
    TrafficHistory::Counts totals;
    /// A route's requests. While they are unchanged, its hundreds of other counts are not read.
    std::uint64_t requests = 0;
    bool settled = false;
  };

  std::unordered_map<const void*, Reading> readings_;
};

}  // namespace tidegate::admin
