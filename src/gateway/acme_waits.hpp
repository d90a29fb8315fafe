#pragma once

#include "tidegate/gateway/gateway.hpp"

namespace tidegate::gateway {

/// A handshake for a name whose certificate is stored would fail until that has been read.
Task<> await_stored_certificates(const Gateway& gateway, Duration longest);

/// Gives the orders that are under way a few seconds, and no more than `longest`, to end.
Task<> await_orders(const Gateway& gateway, Duration longest);

}  // namespace tidegate::gateway
