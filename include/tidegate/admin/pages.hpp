#pragma once

#include "tidegate/gateway/gateway.hpp"

namespace tidegate::admin {

/// What the admin listener and the control socket serve. It runs on the gateway's own worker.
std::shared_ptr<http::Handler> make_pages(gateway::Gateway& gateway);

}  // namespace tidegate::admin
