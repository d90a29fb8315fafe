#pragma once

#include <span>
#include <string>
#include <vector>

#include "spring_route.hpp"

namespace tidegate::importers {

/// What every route of a Spring Cloud Gateway has: the application, the gateway's settings and its default
/// filters.
struct SpringGateway {
  SpringGateway(std::span<const Document> documents, const Request& request, Model& into);

  /// Runs the CORS rule, the default filters and the route's own.
  SpringEffects effects_of(const std::vector<SpringCall>& own, const Route& route, const PathCondition& path,
                           const Value& metadata);
  /// For a route that calls a service. `host` is what that gets unless a filter says otherwise.
  void add_forwarding(Route& route, SpringEffects& effects, const std::string& host) const;

  Model& model;
  SpringBoot boot;
  /// Under each prefix that Spring has used, the oldest last.
  Layers settings;
  std::vector<SpringCall> default_filters;
};

/// A route for every service. It comes last, since it also takes the names of services that do not exist.
/// Throws Unsupported.
void add_spring_locator(SpringGateway& gateway, const Value& locator);

}  // namespace tidegate::importers
