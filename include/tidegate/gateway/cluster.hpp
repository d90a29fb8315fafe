#pragma once

#include "tidegate/discovery/sources.hpp"
#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/server/bindings.hpp"

namespace tidegate::gateway {

/// A source of routes beside the files, which changes by itself. It lives on the gateway's worker.
class Cluster {
 public:
  struct Joined {
    std::shared_ptr<const Snapshot> snapshot;
    /// For the gateway's worker, once the snapshot is in force.
    std::function<void()> on_applied = {};
  };
  /// Adds the cluster's routes to the files' config. It runs on any thread.
  using Join =
      std::function<Joined(const std::shared_ptr<const Snapshot>& of_files, const Snapshot* previous)>;
  /// `on_change` asks for another join.
  using Make = std::function<std::unique_ptr<Cluster>(discovery::Sources&, std::function<void()> on_change)>;

  struct Report {
    static constexpr std::size_t max_faults = 100;

    bool is_synced = false;
    bool is_leader = false;
    std::size_t objects = 0;
    std::size_t faulty = 0;
    /// Objects, and what is wrong with each.
    std::vector<std::pair<std::string, std::string>> faults;
    /// Why a watch or the Lease fails.
    std::string error;
  };

  virtual ~Cluster() = default;

  /// For each config that is put in force, after the sources have had it.
  virtual void configure(const ClusterOptions& options, const server::BindFailures& failures) = 0;
  /// With the cluster as it is now. Empty until there has been a whole view of it.
  virtual Join prepare_join() = 0;
  /// Whether a whole view is in force.
  virtual bool is_ready() const = 0;
  virtual Report report() const = 0;
  /// Leaves the writing of statuses to another replica.
  virtual void resign(std::function<void()> done) = 0;
};

}  // namespace tidegate::gateway
