#pragma once

#include "tidegate/proxy/route_options.hpp"
#include "tidegate/telemetry/route_stats.hpp"
#include "tidegate/upstream/upstream.hpp"

namespace tidegate::proxy {

/// A route that is ready to serve. It holds all that its requests use, and nothing else of its config.
struct Route {
  struct Stage {
    std::string_view type;
    std::shared_ptr<const filters::Filter> filter;
  };
  struct Destination {
    upstream::Caller caller;
    /// Its weight and those before it.
    std::uint64_t weight_so_far;
  };

  /// Notes the route and its parameters, and rewrites the request. Returns false if it refused it instead.
  bool enter(http::Exchange& exchange) const;
  /// The upstream for one request, or null if the route has answered it itself.
  const upstream::Caller* act(http::Exchange& exchange) const;
  /// Puts the fallback's reply in place of the response, if that is called for.
  Task<> fall_back(http::Exchange& exchange, const upstream::Caller& tried) const;

  /// Null if the route has no cors filter.
  const filters::Filter* cors() const {
    return !chain.empty() && chain.front().type == "cors" ? chain.front().filter.get() : nullptr;
  }
  bool answers_preflights() const { return cors() != nullptr; }

  std::shared_ptr<const RouteOptions> options;
  std::shared_ptr<telemetry::RouteStats> stats;
  std::vector<Stage> chain;
  std::vector<Destination> destinations;
  std::optional<upstream::Caller> fallback_caller;
  bool has_parameters = false;
};

}  // namespace tidegate::proxy
