#pragma once

#include "tidegate/base/line_writer.hpp"
#include "tidegate/gateway/cluster.hpp"
#include "tidegate/gateway/reload_result.hpp"
#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/telemetry/observers.hpp"
#include "tidegate/telemetry/span_exporter.hpp"
#include "tidegate/upstream/endpoint_manager.hpp"

namespace tidegate::gateway {

/// Runs the workers under one config after another. It lives on a worker of its own, which serves no routes,
/// and is used only there.
class Gateway {
 public:
  using OnReload = std::function<void(const ReloadResult&)>;

  /// What the admin pages show of the reloads.
  struct History {
    std::uint64_t generation = 0;
    std::uint64_t successes = 0;
    std::uint64_t failures = 0;
    ReloadResult last;
    Micros last_at = 0;
  };

  Gateway(std::filesystem::path file, const net::Resolver::Lookup& lookup, Cluster::Make make_cluster);
  /// Closes every connection, and writes out the access log.
  ~Gateway();

  /// Throws std::runtime_error, with a line for each cause.
  void start(const std::shared_ptr<http::Handler>& admin);

  /// A failure is only logged.
  void open_control_socket();
  /// `done` runs once every worker has the new config, or it has been refused.
  void reload(OnReload done = {});
  /// `observer` gets each config that a reload has replaced, once no worker routes by it.
  void observe_replaced(std::function<void(std::shared_ptr<const Snapshot>)> observer);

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
  /// The sources of `services` routes, by their prefixes.
  std::map<std::string, discovery::SourceReport> catalogs() const;
  /// Nothing without `kubernetes`.
  std::optional<Cluster::Report> cluster() const;
  /// Whether the wait for the registries' first answers, and for a cluster's first view, is over.
  bool is_ready() const;
  bool draining() const;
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
