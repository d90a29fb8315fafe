#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tidegate/gateway/gateway.hpp"

namespace tidegate::admin {

/// What the reports need of the gateway, copied on its worker so that another thread can write them.
struct GatewayState {
  struct Unresolved {
    std::string name;
    std::string error;
  };

  static GatewayState of(const gateway::Gateway& gateway);

  std::shared_ptr<const gateway::Snapshot> snapshot;
  gateway::Gateway::History reloads;
  std::vector<std::string> needs_restart;
  bool draining = false;
  std::size_t connections = 0;
  std::uint64_t access_lines_dropped = 0;
  std::size_t open_taps = 0;
  std::uint64_t tap_lines_dropped = 0;
  telemetry::SpanExporter::Report spans;
  /// By upstream.
  std::multimap<std::string, Unresolved> unresolved;
  /// By upstream, for those that are discovered.
  std::map<std::string, discovery::SourceReport> sources;
  /// By prefix.
  std::map<std::string, discovery::SourceReport> catalogs;
  std::optional<gateway::Cluster::Report> cluster;
  /// Nothing without `acme`.
  std::optional<std::vector<acme::NameReport>> acme;
  server::MemoryReport memory;
};

}  // namespace tidegate::admin
