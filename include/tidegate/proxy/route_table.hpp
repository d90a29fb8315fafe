#pragma once

#include "tidegate/net/issued_certificates.hpp"
#include "tidegate/proxy/route.hpp"
#include "tidegate/routing/router.hpp"

namespace tidegate::proxy {

/// What the workers need of a config to serve a request. It never changes.
struct RouteTable {
  /// Checks the request's target, and records it in the RequestInfo. Nothing if it has answered the request
  /// instead.
  static std::optional<routing::Router::Address> address_of(http::Exchange& exchange);
  /// The same again, once it has been recorded.
  static routing::Router::Address recorded_address(const http::Exchange& exchange);
  /// The position in `routes`. Nothing if it has answered the request instead.
  std::optional<std::size_t> find_route(http::Exchange& exchange) const;

  /// The layers that see a request which was answered before it entered `route`. It may withdraw the refusal
  /// of a preflight that they are to answer.
  std::span<const Layer> layers_for_early_reply(http::Exchange& exchange, const Route& route) const;

  std::vector<std::shared_ptr<const Route>> routes;
  std::shared_ptr<const routing::Router> router;
  /// For requests that match no route. It has only the outermost top-level filters.
  std::shared_ptr<const Route> unrouted;
  std::vector<net::Cidr> trusted_proxies;
  /// Null unless the config has `acme`.
  std::shared_ptr<net::IssuedCertificates> issued_certificates;
  telemetry::Settings telemetry_settings;
};

}  // namespace tidegate::proxy
