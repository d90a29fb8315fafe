#pragma once

#include "tidegate/gateway/gateway.hpp"

namespace tidegate::admin {

/// The POST pages that take a JSON body.
void explain_request(const gateway::Gateway& gateway, std::string_view body, http::Exchange& exchange);

/// `path` is what follows "/upstreams/".
void command_upstream(const gateway::Gateway& gateway, std::string_view path, std::string_view body,
                      http::Exchange& exchange);

/// `path` is what follows "/routes/".
void command_route(const gateway::Gateway& gateway, std::string_view path, std::string_view body,
                   http::Exchange& exchange);

}  // namespace tidegate::admin
