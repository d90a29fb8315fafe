#pragma once

#include "tidegate/cli/log_reader.hpp"
#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::cli {

/// Takes logged requests through a config's router and filters, and counts what becomes of them. It needs a
/// worker.
class Replayer {
 public:
  struct Counts {
    std::uint64_t requests = 0;
    std::uint64_t limited = 0;
    /// The log lacks something that a route or a filter asks about.
    std::uint64_t undecided = 0;
  };
  using PairCounts = std::map<std::pair<std::string, std::string>, std::uint64_t>;

  /// `old` is the config that wrote the log, or null. Both outlive it.
  Replayer(const gateway::Snapshot& snapshot, const gateway::Snapshot* old);
  void take(const LogEntry& entry);

  Counts total;
  /// In the order of the config.
  std::vector<Counts> routes;
  /// By old and new route.
  PairCounts route_changes;
  /// By limit and key.
  PairCounts limited_clients;
  /// Requests that the filters once passed, by route and reason.
  PairCounts refused;
  /// Requests that were logged with no consumer and now meet an auth filter, by old and new route.
  PairCounts credential_needed;
  /// By old and new route.
  PairCounts less_auth;
  /// By old and new upstream.
  PairCounts upstream_changes;

  struct TargetChange {
    std::uint64_t count = 0;
    /// The host and target of the first such request, as the upstream gets them.
    std::string from;
    std::string to;
  };
  /// By new route.
  std::map<std::string, TargetChange> target_changes;

 private:
  /// Whether a route that asks about what the log lacks or masks comes before all that are sure to fit.
  bool depends_on_unlogged(const http::Exchange& exchange) const;
  void compare_auth(const proxy::Route& route, const proxy::Route* old_route, const LogEntry& entry);
  /// Returns whether the request gets past them.
  bool run_filters(std::size_t route, const LogEntry& entry, http::Exchange& exchange);
  void note_refusal(std::string_view route, const LogEntry& entry, const http::Exchange& exchange);
  void compare_upstream(const proxy::Route& route, const LogEntry& entry, http::Exchange& exchange);
  void compare_services(const proxy::Route& old_route, const proxy::Route& route, const LogEntry& entry,
                        http::Exchange& exchange);
  void compare_target(const proxy::Route& old_route, const LogEntry& entry, const http::Exchange& exchange,
                      const std::string& route);

  const gateway::Snapshot& snapshot_;
  bool any_conditions_;
  const gateway::Snapshot* old_;

  std::unordered_map<std::string_view, const proxy::Route*> old_routes_;
  /// The upstreams that keep their names and share no endpoint with what they were.
  TextSet repointed_;
};

}  // namespace tidegate::cli
