#pragma once

#include <span>

#include "tidegate/http/exchange.hpp"

namespace tidegate::proxy {

/// Determines the client's address, and sets the forwarded headers and X-Request-Id of the request.
void identify_client(http::Exchange& exchange, std::span<const net::Cidr> trusted_proxies);

/// Counts this hop against the Max-Forwards of an OPTIONS or TRACE. With none left, it answers and returns
/// false.
bool apply_max_forwards(http::Exchange& exchange);

}  // namespace tidegate::proxy
