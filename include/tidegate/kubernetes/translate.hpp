#pragma once

#include <set>

#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/kubernetes/status.hpp"
#include "tidegate/server/bindings.hpp"

namespace tidegate::kubernetes {

struct Translation {
  std::shared_ptr<const gateway::Snapshot> config;
  Statuses statuses;
  /// The Namespaces, Services, ConfigMaps and Secrets that were looked for. No other bears on the result.
  std::set<ObjectId> consulted;
};

/// The files' config with the cluster's routes, and what is to be said of each object. It does no I/O, and
/// touches nothing that is live. `previous`, which may be null, only lends its state, as for a reload.
Translation translate(const std::shared_ptr<const gateway::Snapshot>& of_files, const Objects& objects,
                      const server::BindFailures& bind_failures = {},
                      const gateway::Snapshot* previous = nullptr);

}  // namespace tidegate::kubernetes
