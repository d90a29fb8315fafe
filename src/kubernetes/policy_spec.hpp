#pragma once

#include <functional>

#include "spec.hpp"
#include "tidegate/proxy/route_options.hpp"

namespace tidegate::kubernetes {

/// The keys of a TrafficPolicy beside its targets.
struct PolicySpec {
  void describe(config::Fields& fields);

  std::vector<filters::Entry> filters;
  std::optional<filters::FallbackOptions> fallback;
  std::optional<upstream::Retries> retries;
  std::optional<resilience::BreakerOptions> breaker;
  std::optional<resilience::BulkheadOptions> bulkhead;
  std::optional<upstream::BalancerOptions> balancer;
  std::optional<upstream::HealthCheckOptions> health_check;
};

/// The filters that a tenant may use.
std::vector<filters::Kind> tenant_filters();

/// What a policy may reach. Both throw Fault.
struct PolicyScope {
  /// Gives the upstream for [NAMESPACE/]SERVICE[:PORT].
  std::function<std::string(std::string_view)> upstream_for;
  std::function<void(const ObjectId& service)> check_service;
};

/// Refuses what only the file may say, gives `filters` and `fallback` one form, and puts upstreams in place
/// of the Services that they name. Throws Fault.
void confine(json::object& keys, const PolicyScope& scope);

/// Puts the names of the limits in confined filters under the namespace. Those that have none get
/// `by_default`.
void name_limits(json::array& filters, std::string_view namespace_name, std::string_view by_default);

}  // namespace tidegate::kubernetes
