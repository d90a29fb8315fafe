#include "tidegate/gateway/cluster_options.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/discovery/target.hpp"
#include "tidegate/net/address.hpp"

namespace tidegate::gateway {

using namespace config;

namespace {

constexpr int max_port = 65535;

std::string checked_object_name(std::string_view text) {
  if (!discovery::is_service_name(text))
    throw Invalid(fmt::format(
        "\"{}\" is no Kubernetes name, which has lower-case letters, digits, hyphens and dots", text));
  return std::string(text);
}

std::string checked_object_key(std::string_view text) {
  if (!contains(text, "/")) throw Invalid("takes NAMESPACE/NAME, as in tidegate/main");
  const std::string namespace_name = discovery::checked_label(take_until(text, '/'));
  return namespace_name + "/" + checked_object_name(text);
}

std::string checked_controller(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos || slash + 1 == text.size() ||
      !discovery::is_service_name(text.substr(0, slash)))
    throw Invalid("takes a domain and a path, as in tidegate.dev/gateway");
  return std::string(text);
}

std::string checked_ip(std::string_view text) {
  if (!net::Ip::from(text))
    throw Invalid(fmt::format("\"{}\" is not an IP address, such as 0.0.0.0 or \"::\"", text));
  return std::string(text);
}

std::string checked_address(std::string_view text) {
  if (!net::Ip::from(text) && !discovery::is_service_name(lowercase(text)))
    throw Invalid(fmt::format("\"{}\" is neither an IP address nor a host name", text));
  return lowercase(text);
}

}  // namespace

void ClusterOptions::IngressPorts::describe(Fields& fields) {
  fields.add("http", http, Integer{1, max_port}, "Where Ingresses are served.");
  fields.add("https", https, Integer{1, max_port}, "Where they are served over TLS.");
  if (fields.checking() && http == https) fields.error({}, "needs two different ports");
}

void ClusterOptions::Publish::describe(Fields& fields) {
  fields.add("service", service, Checked(discovery::checked_kubernetes_service),
             "The Service in front of the gateway, as NAMESPACE/NAME.");
  fields.add("addresses", addresses, non_empty_list(Checked(checked_address)), "IP addresses or host names.");
  if (fields.checking()) fields.at_most_one_of({"service", "addresses"});
}

void ClusterOptions::describe(Fields& fields) {
  fields.add("controller", controller, Checked(checked_controller),
             "The controllerName of the GatewayClasses that are served.");
  fields.add("ingress_class", ingress_class, Checked(checked_object_name),
             "The class of the Ingresses that are served.");
  fields.add("namespaces", namespaces, List{Checked(discovery::checked_label)},
             "Whose objects are read. By default, all.");
  fields.add("gateways", gateways, List{Checked(checked_object_key)},
             "The Gateways that are served, as NAMESPACE/NAME. By default, all of the class.");
  fields.add("bind", bind, Checked(checked_ip),
             "The address for Ingresses, and for a Gateway without spec.addresses.");
  fields.add("port_offset", port_offset, Integer{0, max_port - 1}, "Added to each listener's port.");
  fields.add("ingress_ports", ingress_ports, "Before port_offset is added.");
  fields.add("proxy_protocol", proxy_protocol, Boolean{},
             "Connections start with a PROXY header, and come from server.trusted_proxies.");
  fields.add("publish", publish, "The addresses that are written to statuses.");
  fields.add("lease", lease, Checked(checked_object_key),
             "The Lease whose holder writes statuses, as NAMESPACE/NAME. By default, named like "
             "publish.service, or default/tidegate.");
  if (!fields.checking()) return;
  place = fields.place();
  if (lease.empty()) lease = publish.service.empty() ? "default/tidegate" : publish.service;
  std::ranges::sort(namespaces);
  namespaces.erase(std::unique(namespaces.begin(), namespaces.end()), namespaces.end());
  if (std::max(ingress_ports.http, ingress_ports.https) + port_offset > max_port)
    fields.error("port_offset", fmt::format("takes ingress_ports past {}", max_port));
  for (const std::string& gateway : gateways) {
    if (!covers_gateway(gateway))
      fields.error("gateways", fmt::format("{} is in none of the namespaces", gateway));
  }
}

bool ClusterOptions::covers_namespace(std::string_view name) const {
  return namespaces.empty() || std::ranges::find(namespaces, name) != namespaces.end();
}

bool ClusterOptions::covers_gateway(std::string_view key) const {
  return covers_namespace(key.substr(0, key.find('/'))) &&
         (gateways.empty() || std::ranges::find(gateways, key) != gateways.end());
}

}  // namespace tidegate::gateway
