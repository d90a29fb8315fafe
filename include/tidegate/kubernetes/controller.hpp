#pragma once

#include "tidegate/gateway/cluster.hpp"

namespace tidegate::kubernetes {

/// Follows the cluster, and writes its objects' statuses while it holds the Lease.
std::unique_ptr<gateway::Cluster> make_controller(discovery::Sources& sources,
                                                  std::function<void()> on_change);

/// Reads the cluster once, and writes nothing to it. Throws std::runtime_error.
std::shared_ptr<const gateway::Snapshot> join_once(const std::shared_ptr<const gateway::Snapshot>& of_files);

}  // namespace tidegate::kubernetes
