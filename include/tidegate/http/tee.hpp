#pragma once

#include "tidegate/http/exchange.hpp"

namespace tidegate::http {

/// Makes `copy`'s request body repeat what is read of `original`'s. A copy that falls too far behind is
/// stopped, so the original never waits for it.
void tee_request_body(Exchange& original, Exchange& copy);

}  // namespace tidegate::http
