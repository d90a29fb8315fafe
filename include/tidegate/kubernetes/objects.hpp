#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "tidegate/base/json_reader.hpp"

namespace tidegate::kubernetes {

namespace json = boost::json;

enum class Kind {
  gateway_class,
  gateway,
  http_route,
  grpc_route,
  reference_grant,
  backend_tls_policy,
  traffic_policy,
  ingress_class,
  ingress,
  name_space,
  service,
  config_map,
  secret,
};

struct KindInfo {
  /// Empty for the core group.
  constexpr std::string_view group() const {
    return contains(api_version, "/") ? api_version.substr(0, api_version.find('/')) : "";
  }
  /// Whether a CRD defines it.
  constexpr bool is_custom() const { return !group().empty() && group() != "networking.k8s.io"; }

  Kind kind;
  std::string_view name;
  std::string_view api_version;
  std::string_view plural;
  bool is_namespaced = true;
};

inline constexpr auto kinds = std::to_array<KindInfo>({
    {Kind::gateway_class, "GatewayClass", "gateway.networking.k8s.io/v1", "gatewayclasses", false},
    {Kind::gateway, "Gateway", "gateway.networking.k8s.io/v1", "gateways"},
    {Kind::http_route, "HTTPRoute", "gateway.networking.k8s.io/v1", "httproutes"},
    {Kind::grpc_route, "GRPCRoute", "gateway.networking.k8s.io/v1", "grpcroutes"},
    {Kind::reference_grant, "ReferenceGrant", "gateway.networking.k8s.io/v1beta1", "referencegrants"},
    {Kind::backend_tls_policy, "BackendTLSPolicy", "gateway.networking.k8s.io/v1", "backendtlspolicies"},
    {Kind::traffic_policy, "TrafficPolicy", "tidegate.dev/v1alpha1", "trafficpolicies"},
    {Kind::ingress_class, "IngressClass", "networking.k8s.io/v1", "ingressclasses", false},
    {Kind::ingress, "Ingress", "networking.k8s.io/v1", "ingresses"},
    {Kind::name_space, "Namespace", "v1", "namespaces", false},
    {Kind::service, "Service", "v1", "services"},
    {Kind::config_map, "ConfigMap", "v1", "configmaps"},
    {Kind::secret, "Secret", "v1", "secrets"},
});

constexpr const KindInfo& info(Kind kind) {
  return kinds[static_cast<std::size_t>(kind)];
}

struct ObjectId {
  /// `key` is NAMESPACE/NAME, or NAME.
  static ObjectId of(Kind kind, std::string_view key);

  auto operator<=>(const ObjectId&) const = default;  // NOLINT(modernize-use-nullptr)
  /// As in "HTTPRoute shop/orders".
  std::string title() const;
  /// NAMESPACE/NAME.
  std::string key() const { return namespace_name + "/" + name; }

  Kind kind;
  /// Empty for a kind that has none.
  std::string namespace_name;
  std::string name;
};

/// What is kept of an object: only what a config or a status is made of.
json::value reduced(Kind kind, const json::value& object);

struct Object : ObjectId {
  Object(Kind of_kind, json::value content);

  const json::value& spec() const { return value_at(whole, {"spec"}); }
  const json::value& status() const { return value_at(whole, {"status"}); }
  std::string_view metadata(std::string_view member) const { return text_at(whole, {"metadata", member}); }
  /// The order in which conflicts are settled.
  bool is_older_than(const Object& other) const;

  json::value whole;
  /// It differs whenever the object may translate differently.
  std::uint64_t fingerprint;
};

/// A view of the cluster. Copies share their objects.
using Objects = std::map<ObjectId, std::shared_ptr<const Object>>;

}  // namespace tidegate::kubernetes
