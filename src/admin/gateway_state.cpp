#include "gateway_state.hpp"

namespace tidegate::admin {

GatewayState GatewayState::of(const gateway::Gateway& gateway) {
  GatewayState state{gateway.share_snapshot(), gateway.history(),     gateway.needs_restart(),
                     gateway.draining(),       gateway.connections(), gateway.access_lines_dropped()};
  state.catalogs = gateway.catalogs();
  for (const upstream::EndpointManager* manager : gateway.endpoint_managers()) {
    const std::string& upstream = manager->upstream()->name;
    if (auto report = manager->tracker().report()) state.sources.emplace(upstream, std::move(*report));
    for (const auto& [name, watch] : manager->tracker().names()) {
      if (!watch->error().empty()) state.unresolved.emplace(upstream, Unresolved{name, watch->error()});
    }
  }
  return state;
}

}  // namespace tidegate::admin
