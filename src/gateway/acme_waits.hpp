#pragma once

#include "tidegate/gateway/gateway.hpp"

namespace tidegate::gateway {

/// How long a stop or an upgrade waits for the orders that are under way.
inline constexpr Duration longest_wait_for_orders = 5s;

/// A handshake for a name whose certificate is stored would fail until that has been read.
Task<> await_stored_certificates(const Gateway& gateway, Duration longest);

/// For that long, or for `longest` if that is less.
Task<> await_orders(const Gateway& gateway, Duration longest);

}  // namespace tidegate::gateway
