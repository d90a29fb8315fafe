#pragma once

#include "tidegate/proxy/route_options.hpp"
#include "tidegate/telemetry/route_stats.hpp"
#include "tidegate/upstream/upstream.hpp"

namespace tidegate::proxy {

struct Layer {
  std::string_view type;
  std::shared_ptr<const filters::Filter> filter;
  /// Where the config has it.
  config::Position at;
};

/// A route that is ready to serve. It holds all that its requests use, and nothing else of its config.
struct Route {
  /// Records the route and its parameters, and rewrites the request. Returns false if it refused it instead.
  bool enter(http::Exchange& exchange) const;
  /// The upstream for one request, or null if the route has answered it itself.
  const upstream::UpstreamClient* run_action(http::Exchange& exchange) const;
  /// Makes the split's choice now, for the action to keep to.
  const Destination& settle_split(http::Exchange& exchange) const;
  /// Gives a copy of a request what has been chosen for the original.
  void copy_choices(const http::Exchange& original, http::Exchange& copy) const;
  /// The upstream that a script has chosen in place of the action, or null.
  const upstream::UpstreamClient* script_choice(http::Exchange& exchange) const;

  /// Gives a refusal the body of the first entry of `errors` that fits it.
  void shape_refusal(http::Exchange& exchange) const;

  std::span<const Layer> listed_layers() const { return std::span(layers).first(listed_count); }
  std::span<const Layer> outermost_layers() const;
  /// Null if no layer answers preflights.
  const filters::Filter* preflight_filter() const;
  bool calls_upstreams() const { return services || !destinations.empty(); }
  bool needs_credential() const;

  /// Null for the route of requests that match none.
  std::shared_ptr<const RouteOptions> options;
  std::shared_ptr<telemetry::RouteStats> stats;
  /// Outermost first.
  std::vector<Layer> layers;
  /// How many of the first come from a `filters` list. Other keys of the route make the rest.
  std::size_t listed_count = 0;
  std::vector<Destination> destinations;
  /// Null unless that is its action.
  std::unique_ptr<const ServiceRoute> services;
  /// Null unless it has a breaker or a bulkhead of its own.
  std::shared_ptr<const upstream::RouteGuards> guards;
  /// For a filter that sets no deadline of its own.
  Duration wait_limit = upstream::Timeouts::defaults().response.value();
  /// Its own, and then the top-level ones.
  ErrorReplies errors;
  bool has_parameters = false;
  bool runs_scripts = false;
  bool keeps_arrival_headers = false;
  bool is_quiet = false;
};

}  // namespace tidegate::proxy
