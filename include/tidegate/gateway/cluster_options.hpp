#pragma once

#include "tidegate/config/fields.hpp"

namespace tidegate::gateway {

/// The config's `kubernetes`.
struct ClusterOptions {
  struct IngressPorts {
    void describe(config::Fields& fields);

    int http = 80;
    int https = 443;
  };

  struct Publish {
    void describe(config::Fields& fields);
    bool empty() const { return service.empty() && addresses.empty(); }

    std::string service;
    std::vector<std::string> addresses;
  };

  void describe(config::Fields& fields);
  bool covers_namespace(std::string_view name) const;
  /// For NAMESPACE/NAME.
  bool covers_gateway(std::string_view key) const;

  std::string controller = "tidegate.dev/gateway";
  std::string ingress_class = "tidegate";
  std::vector<std::string> namespaces;
  std::vector<std::string> gateways;
  std::string bind = "0.0.0.0";
  int port_offset = 0;
  IngressPorts ingress_ports;
  bool proxy_protocol = false;
  Publish publish;
  std::string lease;
  config::Place place;
};

}  // namespace tidegate::gateway
