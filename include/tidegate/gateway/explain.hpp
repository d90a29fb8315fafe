#pragma once

#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::gateway {

/// A request to explain.
struct ExplainRequest {
  std::string url;
  std::string method = "GET";
  std::vector<std::pair<std::string, std::string>> headers;
  /// By default, the one that the URL points at, or else the first.
  std::string listener;
  std::string client = "127.0.0.1";
};

struct Explanation {
  struct OtherRoute {
    std::string route;
    std::string why;
  };
  struct Step {
    std::string_view type;
    std::string detail;
    std::string limit;
    std::string key;
  };

  struct Breaker {
    std::string upstream;
    std::string_view state;
    std::string_view force;
  };

  std::string json() const;

  /// Empty if no route takes the request.
  std::string route;
  std::string_view action;
  /// For a split, the one with the most weight.
  std::string upstream;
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
};

/// Takes the request through the router and the filters that serve traffic, consuming no rate-limit quota. It
/// needs a worker. Throws config::Invalid for an invalid request.
Explanation explain(const Snapshot& snapshot, const ExplainRequest& question);

}  // namespace tidegate::gateway
