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

  explicit Replayer(const gateway::Snapshot& snapshot);
  void take(const LogEntry& entry);

  Counts total;
  /// In the order of the config.
  std::vector<Counts> routes;
  /// By old and new route.
  PairCounts route_changes;
  /// By limit and key.
  PairCounts limited_clients;

 private:
  /// Whether a route that asks about headers comes before all that are sure to fit.
  bool depends_on_headers(const http::Exchange& exchange) const;
  void run_filters(std::size_t route, const LogEntry& entry, http::Exchange& exchange);

  const gateway::Snapshot& snapshot_;
  bool any_header_conditions_;
};

}  // namespace tidegate::cli
