#pragma once

#include <set>

#include "tidegate/review/route_summary.hpp"
#include "tidegate/routing/request_search.hpp"

namespace tidegate::review {

/// Which requests take another route under a new config, and which need less to pass.
struct TrafficDiff {
  /// Bounds the search to a few seconds.
  static constexpr std::size_t max_steps = 100'000'000;
  static constexpr std::size_t max_scopes = 100;

  /// The requests that go from one route to another, or that stay on one.
  struct Flow {
    RouteSummary from;
    RouteSummary to;
    /// Nothing if it is too hard to tell whether there are any.
    std::optional<routing::SampleRequest> sample;
    std::vector<std::string> scopes;
    /// As `weakened_auth` gives it.
    std::vector<std::string> weakened;
  };

  TrafficDiff(const gateway::Snapshot& before, const gateway::Snapshot& after);

  /// Both are true also if that is too hard to tell.
  bool may_move() const {
    return !moved.empty() || !undecided.empty() || !is_complete || !unknown_matches.empty();
  }
  bool may_weaken_auth() const;

  /// To another route, or to none.
  std::vector<Flow> moved;
  std::vector<Flow> undecided;
  /// From no route.
  std::vector<Flow> newly_routed;
  /// On a route that keeps its name, or for a service that another route guarded.
  std::vector<Flow> weakened_in_place;
  /// They no longer ask for a client certificate.
  std::set<std::string> opened_listeners;
  /// Routes whose match depends on a variable that is missing, so that more may move.
  std::set<std::string> unknown_matches;
  /// False if the search reached its bound, so that more may move.
  bool is_complete = true;
};

}  // namespace tidegate::review
