#include "endpoint_slice.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidegate/base/json_reader.hpp"

namespace tidegate::discovery {

namespace json = boost::json;

namespace {

bool is_tcp(const json::value& port) {
  const std::string_view protocol = text_at(port, {"protocol"});
  return protocol.empty() || protocol == "TCP";
}

}  // namespace

EndpointSlice::EndpointSlice(const json::value& object)
    : service(text_at(object, {"metadata", "labels", "kubernetes.io/service-name"})),
      is_ipv6(text_at(object, {"addressType"}) == "IPv6"),
      has_names(text_at(object, {"addressType"}) == "FQDN") {
  for (const std::string_view list : {"ports", "endpoints"})
    is_malformed |= !value_at(object, {list}).is_array() && !value_at(object, {list}).is_null();
  for (const json::value& port : items_at(object, {"ports"})) {
    if (is_tcp(port)) ports.emplace(text_at(port, {"name"}), integer_at(port, {"port"}));
  }
  for (const json::value& endpoint : items_at(object, {"endpoints"})) {
    // The API gives no meaning to any address after the first.
    const auto addresses = items_at(endpoint, {"addresses"});
    const auto holds = [&](std::string_view condition, bool by_default) {
      const bool* stated = value_at(endpoint, {"conditions", condition}).if_bool();
      return stated != nullptr ? *stated : by_default;
    };
    endpoints.push_back({std::string(addresses.empty() ? "" : text_at(addresses.front(), {})),
                         std::string(text_at(endpoint, {"zone"})), holds("ready", true),
                         holds("serving", true), holds("terminating", false)});
  }
}

ServicePorts ports_of_service(const json::value& object) {
  ServicePorts ports;
  // Such a Service is only an alias in DNS.
  if (text_at(object, {"spec", "type"}) == "ExternalName") return ports;
  for (const json::value& port : items_at(object, {"spec", "ports"})) {
    if (is_tcp(port))
      ports.emplace(std::to_string(integer_at(port, {"port"}).value_or(0)), text_at(port, {"name"}));
  }
  return ports;
}

Answer instances_in(const EndpointSlices& slices, const std::optional<std::string>& port_name,
                    bool takes_names) {
  Answer answer;
  std::set<std::string_view> port_names;
  bool has_ipv4 = false;
  for (const auto& [key, slice] : slices) {
    if (slice.is_malformed) answer.skip(fmt::format("the EndpointSlice {} is malformed", key));
    if (slice.endpoints.empty() || (slice.has_names && !takes_names)) continue;
    for (const auto& [name, number] : slice.ports) port_names.insert(name);
    has_ipv4 |= !slice.is_ipv6;
  }
  if (port_names.empty()) return answer;
  if (port_name ? !port_names.contains(*port_name) : port_names.size() > 1) {
    answer.fault = fmt::format("set port to one of the Service's: \"{}\"", fmt::join(port_names, "\", \""));
    return answer;
  }

  const std::string wanted(port_name ? *port_name : *port_names.begin());
  Answer terminating;
  for (const auto& [key, slice] : slices) {
    const auto port = slice.ports.find(wanted);
    // A dual-stack Service lists each pod twice.
    if (port == slice.ports.end() || (slice.is_ipv6 && has_ipv4) || (slice.has_names && !takes_names))
      continue;
    for (const EndpointSlice::Endpoint& endpoint : slice.endpoints) {
      const bool is_leaving = endpoint.terminating && !endpoint.ready;
      if (is_leaving && !endpoint.serving) continue;
      (is_leaving ? terminating : answer).add([&] {
        Instance instance = Instance::at(endpoint.address, port->second);
        instance.zone = endpoint.zone;
        if (!endpoint.ready && !is_leaving) instance.condition = Instance::Condition::down;
        return instance;
      });
    }
  }
  if (std::ranges::count(answer.instances, Instance::Condition::up, &Instance::condition) == 0)
    std::ranges::move(terminating.instances, std::back_inserter(answer.instances));
  return answer;
}

}  // namespace tidegate::discovery
