#pragma once

#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::admin {

/// Shows what one key of a limit has used, and for a DELETE resets it. `path` is what follows "/limits/".
Task<> serve_usage(std::shared_ptr<const gateway::Snapshot> snapshot, std::string_view path,
                   http::Exchange& exchange);

}  // namespace tidegate::admin
