#pragma once

#include "tidegate/gateway/options.hpp"

namespace tidegate::admin {

/// Whether the request may see and change the gateway's state. If not, it is refused.
bool authorize_admin(const std::optional<server::AdminOptions>& options, http::Exchange& exchange);

}  // namespace tidegate::admin
