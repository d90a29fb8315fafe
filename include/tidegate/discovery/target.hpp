#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tidegate/config/fields.hpp"

namespace tidegate::discovery {

enum class SourceKind { kubernetes, consul, eureka, srv, file };
inline constexpr std::array<std::string_view, 5> source_kind_names = {"kubernetes", "consul", "eureka", "srv",
                                                                      "file"};

constexpr std::string_view name_of(SourceKind kind) {
  return source_kind_names[static_cast<std::size_t>(kind)];
}

/// An upstream's `discover`.
struct Target {
  void describe(config::Fields& fields);
  /// As in "kubernetes shop/orders port http".
  std::string text() const;

  SourceKind kind = SourceKind::kubernetes;
  /// NAMESPACE/SERVICE, a service, a DNS name or a path.
  std::string name;
  /// For Kubernetes: a name or a number, or empty text for the only one.
  std::string port;
  /// For Consul.
  std::vector<std::string> tags;
  /// A cluster's route calls it, and then its EndpointSlices cannot name hosts.
  bool is_tenants = false;
};

/// All services of a registry, or of one Kubernetes namespace.
struct Catalog {
  void describe(config::Fields& fields);
  /// What the names of its services' upstreams start with, as in "eureka:".
  std::string prefix() const;
  Target target_of(std::string_view service) const;

  SourceKind kind = SourceKind::kubernetes;
  std::string namespace_name;
  std::string port;
};

/// Checks NAMESPACE/NAME. Throws config::Invalid.
std::string checked_kubernetes_service(std::string_view text);
/// Checks the name of a namespace, a Service or a port. Throws config::Invalid.
std::string checked_label(std::string_view text);

/// Whether a request's path can name such a service.
bool is_service_name(std::string_view name);

}  // namespace tidegate::discovery
