#pragma once

#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::review {

/// What a reviewer needs to know of a route.
struct RouteSummary {
  /// For requests that have none.
  RouteSummary() = default;
  RouteSummary(const proxy::Route& route, const gateway::Snapshot& snapshot);

  /// As in "needs api_key; goes to orders".
  std::string text() const;

  /// The other filters of `before` that this route does not have.
  std::vector<std::string> lacks_of(const RouteSummary& before) const;

  std::string name;
  /// As FILE:LINE.
  std::string place;
  /// The types of its auth filters.
  std::vector<std::string> auth;
  /// And of the rest.
  std::vector<std::string> other_filters;
  std::string action = "gets a 404";
};

/// As in "GET shop.example.com /cart/...". It gives no value of a condition, since that may be a secret.
std::string match_summary(const routing::Match& match);

/// The ways in which the second route asks less of a caller than the first, as in "no api_key".
std::vector<std::string> weakened_auth(const proxy::Route& before, const proxy::Route& after);

}  // namespace tidegate::review
