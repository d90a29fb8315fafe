#pragma once

#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/routing/sample_request.hpp"

namespace tidegate::gateway {

struct Explanation {
  struct OtherRoute {
    std::string route;
    std::string why;
    std::string file;
  };
  struct Step {
    std::string_view type;
    std::string detail;
    std::string limit;
    std::string key;
    std::string file;
    int line;
  };

  struct Breaker {
    std::string upstream;
    std::string_view state;
    std::string_view force;
    /// Whether it is the route's own, and not the upstream's.
    bool is_routes;
  };

  std::string json() const;

  /// Empty if no route takes the request.
  std::string route;
  std::string description;
  /// Where the route is written.
  std::string file;
  int line = 0;
  std::string_view action;
  /// For a split that is drawn at random, the one with the most weight.
  std::string upstream;
  std::string upstream_file;
  /// Where its endpoints come from, or empty text for a list.
  std::string discovery;
  /// What settled a split, or empty text.
  std::string chosen_by;
  /// As the upstream gets them.
  std::string target;
  std::string host;
  /// The weights of a split, or the gateway's own answer.
  std::string outcome;
  std::vector<OtherRoute> other_routes;
  std::vector<Step> filters;
  /// Of the route's upstreams, those that are not closed.
  std::vector<Breaker> breakers;
  /// The first reason to refuse the request, and its cause.
  std::string refusal;
  /// Whether a cache would answer in place of a failure.
  bool has_stale_reply = false;
  /// Whether the request would be traced, or empty text without tracing.
  std::string tracing;
};

/// Takes the request through the router and the filters that serve traffic, consuming no rate-limit quota. It
/// needs a worker. Throws config::Invalid for an invalid request.
Explanation explain(const Snapshot& snapshot, const routing::SampleRequest& question);

/// Makes the exchange what it would be as it reached the router. Throws config::Invalid.
void fill_exchange(const Snapshot& snapshot, const routing::SampleRequest& question,
                   http::Exchange& exchange);

/// The Host that the upstream would get, once the request has passed the route's filters.
std::string_view host_sent(const proxy::Route& route, const http::Exchange& exchange);

/// Where a route with upstreams sends the request. For a split that is drawn at random, the likeliest.
proxy::SplitChoice likeliest_destination(const proxy::Route& route, http::Exchange& exchange);
/// The same by name, for any route. Empty text if the route has answered the request instead.
std::string_view likeliest_upstream(const proxy::Route& route, http::Exchange& exchange);

}  // namespace tidegate::gateway
