#pragma once

#include "tidegate/acme/manager.hpp"
#include "tidegate/base/line_writer.hpp"
#include "tidegate/gateway/cluster.hpp"
#include "tidegate/gateway/process.hpp"
#include "tidegate/gateway/reload_result.hpp"
#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/server/memory_monitor.hpp"
#include "tidegate/telemetry/observers.hpp"
#include "tidegate/telemetry/span_exporter.hpp"
#include "tidegate/upstream/endpoint_manager.hpp"

namespace tidegate::gateway {

/// Runs the workers under one config after another. It lives on a worker of its own, which serves no routes,
/// and is used only there.
class Gateway {
 public:
  using OnReload = std::function<void(const ReloadResult&)>;
  using OnUpgrade = std::function<void(const UpgradeResult&)>;
  /// Gives the admin pages. It is called once there is a config.
  using MakeAdmin = std::function<std::shared_ptr<http::Handler>()>;
  /// The text is empty, or has a line for each cause of the failure.
  using OnStart = std::function<void(const std::string&)>;

  /// What the admin pages show of the reloads.
  struct History {
    std::uint64_t generation = 0;
    std::uint64_t successes = 0;
    std::uint64_t failures = 0;
    ReloadResult last;
    Micros last_at = 0;
  };

  Gateway(std::filesystem::path file, const net::Resolver::Lookup& lookup, Cluster::Make make_cluster,
          Process process);
  /// Closes every connection, and writes out the access log.
  ~Gateway();

  /// `done` runs once it serves, or has failed to. It may run at once.
  void start(const MakeAdmin& make_admin, const OnStart& done);

  /// `done` runs once every worker has the new config, or it has been refused.
  void reload(OnReload done = {});
  /// `observer` gets each config that a reload has replaced, once no worker routes by it.
  void observe_replaced(std::function<void(std::shared_ptr<const Snapshot>)> observer);

  /// Starts the process's command again, and drains once that serves. `done` may run at once.
  void upgrade(const OnUpgrade& done);

  void reopen_access_log();
  /// `done` runs once no connection is left or the time is up, and usage has been booked and spans exported.
  void drain(std::function<void()> done);

  const Snapshot& snapshot() const;
  std::shared_ptr<const Snapshot> share_snapshot() const;
  /// Keys whose value in the config waits for a restart.
  std::vector<std::string> needs_restart() const;
  const History& history() const;
  /// They may go when the current job returns.
  std::vector<upstream::EndpointManager*> endpoint_managers() const;
  /// Null if there is none.
  upstream::EndpointManager* endpoint_manager(const std::string& name) const;
  /// Null without `acme`.
  acme::Manager* acme() const;
  server::MemoryReport memory() const;
  /// The sources of `services` routes, by their prefixes.
  std::map<std::string, discovery::SourceReport> catalogs() const;
  /// Nothing without `kubernetes`.
  std::optional<Cluster::Report> cluster() const;
  /// Whether the wait for the registries' first answers, and for a cluster's first view, is over.
  bool is_ready() const;
  bool awaits_cluster() const;
  bool draining() const;
  /// Whether it drains because another process serves in its place.
  bool is_replaced() const;
  std::size_t connections() const;
  telemetry::Sinks& sinks() const;
  const telemetry::SpanExporter& span_exporter() const;
  /// Fires when another config is in force.
  const net::Event& config_changed() const;
  std::vector<std::uint16_t> ports() const;
  /// 0 if there is no admin listener.
  std::uint16_t admin_port() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tidegate::gateway
