#pragma once

#include <optional>
#include <vector>

#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/routing/sample_request.hpp"

namespace tidegate::review {

/// A service that a `services` route comes to allow, or no longer does.
struct ServiceChange {
  bool is_opened;
  routing::SampleRequest sample;
  /// For one that is opened: an old route that guarded it better, if every one that reached it did.
  const proxy::Route* guarded_by = nullptr;
};

/// Examples for the route at `position` in `after`. `old` is null if it is new, and `sample` is a request
/// that it takes.
std::vector<ServiceChange> service_changes(const gateway::Snapshot& before, const proxy::Route* old,
                                           const gateway::Snapshot& after, std::size_t position,
                                           const routing::SampleRequest& sample);

}  // namespace tidegate::review
