#pragma once

#include "gateway_state.hpp"
#include "tidegate/admin/traffic_history.hpp"
#include "tidegate/metrics/exposition.hpp"

namespace tidegate::admin {

// These may run on any thread.

std::string metrics_text(const GatewayState& gateway, metrics::Format format);
std::string status_json(const GatewayState& gateway);
std::string history_json(const TrafficHistory& history, Duration span);
std::string reload_json(const gateway::ReloadResult& result);
std::string upgrade_json(const gateway::UpgradeResult& result);

/// Whether a balancer would give the endpoint requests.
inline bool is_available(const upstream::Endpoint& endpoint) {
  return endpoint.availability == balance::Availability::available;
}

}  // namespace tidegate::admin
