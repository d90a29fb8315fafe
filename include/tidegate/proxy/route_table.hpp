#pragma once

#include "tidegate/proxy/route.hpp"
#include "tidegate/routing/router.hpp"

namespace tidegate::proxy {

/// What the workers need of a config to serve a request. It never changes.
struct RouteTable {
  /// Checks the request's target, and notes it in the facts. Nothing if it has answered the request instead.
  static std::optional<routing::Router::Address> address_of(http::Exchange& exchange);
  /// The position in `routes`. Nothing if it has answered the request instead.
  std::optional<std::size_t> find_route(http::Exchange& exchange) const;

  /// Lets a page read why its request was refused before any route's filters ran.
  void apply_cors(http::Exchange& exchange, const Route* route) const;

  std::vector<std::shared_ptr<const Route>> routes;
  std::unique_ptr<routing::Router> router;
  /// For requests that found no route.
  std::shared_ptr<telemetry::RouteStats> unrouted;
  /// The top-level one. Null if there is none.
  std::shared_ptr<const filters::Filter> cors;

  std::vector<net::Cidr> trusted_proxies;
  telemetry::Settings observed;
};

}  // namespace tidegate::proxy
