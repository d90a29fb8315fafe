#pragma once

#include <memory>
#include <string_view>

#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/http/exchange.hpp"

namespace tidegate::admin {

/// POST /cache/purge. Throws config::Invalid.
Task<> serve_purge(std::shared_ptr<const gateway::Snapshot> snapshot, std::string_view body,
                   http::Exchange& exchange);

}  // namespace tidegate::admin
