#include "gateway_state.hpp"

#include "tidegate/telemetry/sinks.hpp"

namespace tidegate::admin {

GatewayState GatewayState::of(const gateway::Gateway& gateway) {
  const telemetry::Sinks& sinks = gateway.sinks();
  GatewayState state{gateway.share_snapshot(),        gateway.history(),
                     gateway.needs_restart(),         gateway.draining(),
                     gateway.connections(),           sinks.access_log.dropped(),
                     sinks.taps.open_count(),         sinks.taps.dropped_lines.total(),
                     gateway.span_exporter().report()};
  state.catalogs = gateway.catalogs();
  state.cluster = gateway.cluster();
  if (gateway.acme() != nullptr) state.acme = gateway.acme()->report();
  state.memory = gateway.memory();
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
