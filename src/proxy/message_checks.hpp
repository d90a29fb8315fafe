#pragma once

#include "tidegate/http/exchange.hpp"

namespace tidegate::proxy {

// A filter can leave a message whose body is missing, or differs from what its head announces. Sent as it is,
// that would stall the peer, or be taken for part of the next message on the connection.

/// Returns false if it has refused the request.
bool check_request(http::Exchange& exchange, bool came_with_body);
/// Replaces a response that cannot be sent by a 500 that names `filter`.
void check_response(http::Exchange& exchange, std::string_view filter);

}  // namespace tidegate::proxy
