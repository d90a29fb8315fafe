#pragma once

#include <map>
#include <memory>

#include "tidegate/admin/traffic_history.hpp"
#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::admin {

/// Reads the gateway's running totals, and tells how they have grown.
class TrafficSampler {
 public:
  /// Since the last call. What was idle is left out.
  TrafficHistory::CountsBySubject growth(const gateway::Snapshot& snapshot);

 private:
  struct Reading {
    /// A name that a reload removed and another brought back has new counters.
    std::weak_ptr<const void> source;
    TrafficHistory::Counts totals;
  };

  std::map<TrafficHistory::Subject, Reading> readings_;
};

}  // namespace tidegate::admin
