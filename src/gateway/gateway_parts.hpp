#pragma once

#include "background_tasks.hpp"
#include "final_booking.hpp"
#include "listeners.hpp"
#include "reloader.hpp"
#include "takeover.hpp"
#include "tidegate/server/admin_listener.hpp"
#include "tidegate/server/drain.hpp"
#include "tidegate/telemetry/sinks.hpp"
#include "upgrade.hpp"

namespace tidegate::gateway {

inline std::size_t worker_count(const Snapshot& snapshot) {
  const std::optional<std::size_t>& workers = snapshot.options.server.workers;
  return workers ? *workers : net::usable_cpus();
}

struct Gateway::Parts {
  Parts(std::filesystem::path file, const net::Resolver::Lookup& lookup, Cluster::Make maker, Process own);

  // Putting a config in force.
  void change_to(const std::shared_ptr<const Snapshot>& next, ReloadResult result, OnReload done);
  std::vector<std::string> needs_restart(const Snapshot& snapshot) const;
  /// If it throws, which it does before it touches anything, `done` never runs.
  void commit(const std::shared_ptr<const Snapshot>& next, bool moves_log, std::function<void()> done);
  /// Gives the admin listener and the workers the config, and the sockets if it is time to accept.
  void distribute(const std::shared_ptr<const Snapshot>& next, std::function<void()> done);
  void allow_orders() const;
  void follow_cluster(const std::optional<ClusterOptions>& options, const server::BindFailures& failures);

  // Starting, upgrading and stopping, in lifecycle.cpp.
  /// It accepts nothing yet. Throws std::runtime_error, with a line for each cause.
  void load(std::vector<server::Binding> inherited, const MakeAdmin& make_admin);
  void begin_accepting();
  void begin_drain(bool has_successor, std::function<void()> done);
  std::string_view objection_to_upgrade() const;
  void end_upgrade(const UpgradeResult& result);

  const std::size_t auto_max_connections;
  telemetry::Sinks sinks;
  net::Event config_changed;
  Reloader reloader;
  Listeners listeners;
  bool is_accepting = false;
  BackgroundTasks background;
  const Cluster::Make make_cluster;
  Process process;
  std::unique_ptr<Cluster> cluster;
  /// Only from the start: a gateway that serves must not be taken out of service for what a reload adds.
  bool awaits_cluster = true;
  telemetry::SpanExporter span_exporter{sinks.spans, background.resolver()};
  std::optional<server::WorkerPool> workers;
  std::optional<server::MemoryMonitor> memory;
  std::optional<server::AdminListener> admin_listener;
  std::optional<server::Drain> drain;
  std::optional<FinalBooking> final_booking;
  std::function<void(std::shared_ptr<const Snapshot>)> on_replaced;
  std::unique_ptr<Upgrade> upgrade;
  std::optional<Takeover> takeover;
  net::TaskHandle acme_wait;
  net::Lifetime lifetime;
};

}  // namespace tidegate::gateway
