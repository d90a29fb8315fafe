#pragma once

#include "request_context.hpp"

namespace tidegate::script {

/// Gets what a suspended script waits for. Returns false if it has refused the exchange instead.
Task<bool> serve_wait(RequestContext& request);

/// The same for a simulation, at once. It also returns false for what cannot be known: a reply's body.
bool simulate_wait(RequestContext& request);

}  // namespace tidegate::script
