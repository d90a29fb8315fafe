#include "gateway_state.hpp"

namespace tidegate::admin {

GatewayState GatewayState::of(const gateway::Gateway& gateway) {
  GatewayState state{gateway.share_snapshot(), gateway.history(),     gateway.needs_restart(),
                     gateway.draining(),       gateway.connections(), gateway.access_lines_dropped()};
  for (const auto& [upstream, manager] : gateway.endpoint_managers()) {
    for (const auto& [name, watch] : manager->names()) {
      if (!watch->error().empty()) state.unresolved.emplace(upstream, Unresolved{name, watch->error()});
    }
  }
  return state;
}

}  // namespace tidegate::admin
