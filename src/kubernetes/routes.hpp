#pragma once

#include "backends.hpp"
#include "gateways.hpp"
#include "route_list.hpp"

namespace tidegate::kubernetes {

/// What a route object is translated with.
struct RouteServices {
  Context& context;
  Policies& policies;
  Backends& backends;
  RouteList& list;
};

/// Attaches an HTTPRoute or a GRPCRoute to its Gateways, adds its rules and writes its status.
void add_route(const Object& route, Gateways& gateways, const RouteServices& services);

/// After all routes: keeps the hosts of a listener from the routes of one with a wider host name.
void isolate_listeners(const Sockets& sockets, const RouteServices& services);

}  // namespace tidegate::kubernetes
