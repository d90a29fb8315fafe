#pragma once

#include "tidegate/gateway/gateway.hpp"

namespace tidegate::gateway {

/// How long a stop or an upgrade waits for the orders that are under way.
inline constexpr Duration longest_wait_for_orders = 5s;

/// A handshake for a name whose certificate is stored would fail until that has been read.
Task<> await_stored_certificates(const Gateway& gateway, Duration longest);

/// Whether an order is under way and there is time left for it. `manager` may be null.
bool should_await_orders(const acme::Manager* manager, Time give_up_at);

/// For `longest_wait_for_orders`, or for `longest` if that is less.
Task<> await_orders(const Gateway& gateway, Duration longest);

}  // namespace tidegate::gateway
