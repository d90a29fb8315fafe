#include "tidegate/kubernetes/translate.hpp"

#include "ingresses.hpp"

namespace tidegate::kubernetes {

Translation translate(const std::shared_ptr<const gateway::Snapshot>& of_files, const Objects& objects,
                      const server::BindFailures& bind_failures, const gateway::Snapshot* previous) {
  Context context(of_files, objects, previous);
  Policies policies(context);
  Backends backends(context, policies);
  policies.resolve([&](const Object& policy) { return backends.scope_of(policy); });
  RouteList list(context, policies);
  const RouteServices services{context, policies, backends, list};

  Sockets sockets(context, bind_failures);
  Gateways gateways(context, sockets);
  Ingresses ingresses(sockets, services);
  for (const Object* object : context.oldest_first({Kind::gateway, Kind::ingress}))
    object->kind == Kind::gateway ? gateways.add(*object) : ingresses.add(*object);
  sockets.add_listeners();

  for (const Object* route : context.oldest_first({Kind::http_route, Kind::grpc_route}))
    add_route(*route, gateways, services);
  ingresses.add_routes();
  isolate_listeners(sockets, services);

  gateways.write_statuses();
  backends.write_statuses();
  policies.write_statuses();
  return context.finish();
}

}  // namespace tidegate::kubernetes
