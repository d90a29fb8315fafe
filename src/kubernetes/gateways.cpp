#include "gateways.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::kubernetes {

namespace {

constexpr std::size_t max_addresses = 16;

// The API wants them sorted.
constexpr auto supported_features = std::to_array<std::string_view>({
    "BackendTLSPolicy",
    "GRPCRoute",
    "GRPCRouteNamedRouteRule",
    "Gateway",
    "GatewayHTTPListenerIsolation",
    "GatewayPort8080",
    "HTTPRoute",
    "HTTPRoute303RedirectStatusCode",
    "HTTPRoute307RedirectStatusCode",
    "HTTPRoute308RedirectStatusCode",
    "HTTPRouteBackendProtocolH2C",
    "HTTPRouteBackendProtocolWebSocket",
    "HTTPRouteBackendTimeout",
    "HTTPRouteCORS",
    "HTTPRouteDestinationPortMatching",
    "HTTPRouteHostRewrite",
    "HTTPRouteMethodMatching",
    "HTTPRouteNamedRouteRule",
    "HTTPRouteParentRefPort",
    "HTTPRoutePathRedirect",
    "HTTPRoutePathRewrite",
    "HTTPRoutePortRedirect",
    "HTTPRouteQueryParamMatching",
    "HTTPRouteRequestMirror",
    "HTTPRouteRequestMultipleMirrors",
    "HTTPRouteRequestPercentageMirror",
    "HTTPRouteRequestTimeout",
    "HTTPRouteResponseHeaderModification",
    "HTTPRouteSchemeRedirect",
    "ReferenceGrant",
});

std::vector<std::string> addresses_of(const json::value& spec) {
  std::vector<std::string> addresses;
  for (const json::value& address : list_in(spec, "addresses", max_addresses)) {
    if (text_in(address, "type", "IPAddress") != "IPAddress")
      throw Fault("UnsupportedAddress", "an address must be of type IPAddress");
    const std::string_view text = text_in(address, "value");
    const auto ip = net::Ip::from(text);
    if (text.empty())
      throw Fault("AddressNotAssigned", "an address needs a value, since the gateway assigns none");
    if (!ip) throw Fault("UnsupportedAddress", fmt::format("\"{}\" is not an IP address", text));
    if (std::ranges::find(addresses, ip->text()) == addresses.end()) addresses.push_back(ip->text());
  }
  return addresses;
}

void refuse_unsupported(const json::value& spec) {
  if (!value_at(spec, {"infrastructure", "parametersRef"}).is_null())
    throw Fault("InvalidParameters", "the gateway takes no parametersRef");
  if (!value_at(spec, {"tls", "backend", "clientCertificateRef"}).is_null())
    throw Fault("Invalid", "tls.backend is not supported");
}

bool is_supported_protocol(const json::value& listener) {
  return text_at(listener, {"protocol"}) == "HTTP" || text_at(listener, {"protocol"}) == "HTTPS";
}

void read_route_kinds(Listener& listener) {
  const auto listed = list_in(map_in(*listener.spec, "allowedRoutes"), "kinds");
  if (listed.empty()) listener.route_kinds = {Kind::http_route, Kind::grpc_route};
  for (const json::value& entry : listed) {
    const Kind kind = refers_to(entry, Kind::grpc_route, Kind::gateway) ? Kind::grpc_route : Kind::http_route;
    if (refers_to(entry, kind, Kind::gateway)) {
      listener.route_kinds.insert(kind);
    } else {
      listener.unresolved = Fault("InvalidRouteKinds", "the kinds of route are HTTPRoute and GRPCRoute");
    }
  }
}

/// Neither of two such listeners is served, since neither is older.
void refuse_conflicts(const Gateway& gateway, const Listener& listener) {
  for (const Listener& other : gateway.listeners) {
    if (&other == &listener || !is_supported_protocol(*other.spec) ||
        integer_at(*other.spec, {"port"}) != listener.port)
      continue;
    if (text_at(*other.spec, {"protocol"}) != text_at(*listener.spec, {"protocol"}))
      throw Fault("ProtocolConflict",
                  fmt::format("the listener {} has this port, with another protocol", other.name));
    if (iequals(text_at(*other.spec, {"hostname"}), listener.hostname))
      throw Fault("HostnameConflict",
                  fmt::format("the listener {} has the same port and hostname", other.name));
  }
}

bool is_programmed(const Listener& listener) {
  return !listener.refusal && !listener.places.empty();
}

/// A client may then reuse a connection to one of them for the other's host.
bool overlaps_in_tls(const Gateway& gateway, const Listener& listener) {
  return std::ranges::any_of(gateway.listeners, [&](const Listener& other) {
    return &other != &listener && other.port == listener.port && is_programmed(other) &&
           is_programmed(listener) && other.places.front().socket->is_https &&
           (host_within(other.hostname, listener.hostname) || host_within(listener.hostname, other.hostname));
  });
}

json::object status_of(const Object& gateway, const Listener& listener) {
  const std::optional<Fault>& refusal = listener.refusal;
  const std::optional<Fault>& unresolved = listener.unresolved;
  const bool is_conflicted = refusal && refusal->reason.ends_with("Conflict");
  const char* why_not = refusal ? refusal->what() : unresolved ? unresolved->what() : "";
  json::array route_kinds;
  for (const Kind kind : listener.route_kinds)
    route_kinds.push_back(json::object{{"group", info(kind).group()}, {"kind", info(kind).name}});
  return {{"name", listener.name},
          {"attachedRoutes", listener.attached_routes},
          {"supportedKinds", std::move(route_kinds)},
          {"conditions",
           json::array{
               condition(gateway, "Accepted", refusal), condition(gateway, "ResolvedRefs", unresolved),
               is_programmed(listener) ? condition(gateway, "Programmed", std::nullopt)
                                       : condition(gateway, "Programmed", false, "Invalid", why_not),
               condition(gateway, "Conflicted", is_conflicted,
                         is_conflicted ? refusal->reason : "NoConflicts", is_conflicted ? why_not : "")}}};
}

}  // namespace

Gateways::Gateways(Context& context, Sockets& sockets) : context_(context), sockets_(sockets) {
  for (const Object* object : context.oldest_first({Kind::gateway_class})) {
    if (text_at(object->spec(), {"controllerName"}) == context.options.controller) add_class(*object);
  }
}

void Gateways::add_class(const Object& object) {
  std::optional<Fault> refusal;
  if (!value_at(object.spec(), {"parametersRef"}).is_null()) {
    refusal = Fault("InvalidParameters", "the gateway takes no parametersRef");
    context_.note_fault(object, refusal->what());
  }
  classes_[object.name] = !refusal;
  json::object& status = context_.status_of(object).members;
  status["conditions"].emplace_array().push_back(condition(object, "Accepted", refusal));
  json::array& features = status["supportedFeatures"].emplace_array();
  for (const std::string_view name : supported_features) features.push_back(json::object{{"name", name}});
}

void Gateways::add(const Object& object) {
  if (!context_.options.covers_gateway(object.key())) return;
  const std::string_view class_name = text_at(object.spec(), {"gatewayClassName"});
  const auto own_class = classes_.find(class_name);
  if (own_class == classes_.end()) {
    // No controller answers for it, so none would say this.
    const ObjectId named{Kind::gateway_class, "", std::string(class_name)};
    if (context_.find(named) == nullptr)
      context_.note_fault(object, fmt::format("there is no {}", named.title()));
    return;
  }
  Gateway& gateway = gateways_[object] = {&object};
  try {
    if (!own_class->second) throw Fault("InvalidParameters", "its GatewayClass is not accepted");
    refuse_unsupported(object.spec());
    gateway.addresses = addresses_of(object.spec());
    for (const json::value& spec : list_in(object.spec(), "listeners"))
      gateway.listeners.push_back({&spec, text_at(spec, {"name"})});
  } catch (const Fault& fault) {
    gateway.refusal = fault.as_invalid();
  }
  for (Listener& listener : gateway.listeners) {
    try {
      add_listener(gateway, listener);
    } catch (const Fault& fault) {
      listener.refusal = fault;
    } catch (const config::Invalid& invalid) {
      listener.refusal = Fault(fmt::format("hostname: {}", invalid.what()));
    }
  }
}

void Gateways::add_listener(Gateway& gateway, Listener& listener) {
  const json::value& spec = *listener.spec;
  listener.port = port_in(spec).value_or(0);
  if (!is_supported_protocol(spec)) throw Fault("UnsupportedProtocol", "the protocols are HTTP and HTTPS");
  if (listener.port == 0) throw Fault("a listener needs a port");
  if (const std::string_view hostname = text_in(spec, "hostname"); !hostname.empty())
    listener.hostname = routing::checked_host(hostname);
  read_route_kinds(listener);
  refuse_conflicts(gateway, listener);
  const bool is_https = text_at(spec, {"protocol"}) == "HTTPS";
  const Socket::Claim claim{gateway.object, listener.hostname,
                            is_https ? certificates_of(gateway, listener) : std::vector<Certificate>()};

  for (const std::string& ip :
       gateway.addresses.empty() ? std::vector{context_.options.bind} : gateway.addresses) {
    const Socket& socket = sockets_.claim(ip, listener.port, is_https, claim);
    if (is_https && claim.certificates.empty()) continue;
    listener.places.push_back({&socket, &socket.claims.back()});
    if (!socket.failure.empty()) listener.refusal = Fault("PortUnavailable", socket.failure);
  }
}

std::vector<Certificate> Gateways::certificates_of(const Gateway& gateway, Listener& listener) {
  const json::value& tls = map_in(*listener.spec, "tls");
  if (text_in(tls, "mode", "Terminate") != "Terminate") throw Fault("the only tls.mode is Terminate");
  // To serve without it would let in clients that it keeps out.
  if (!value_at(gateway.object->spec(), {"tls", "frontend"}).is_null())
    throw Fault("tls.frontend is not supported");
  std::vector<Certificate> certificates;
  try {
    for (const json::value& reference : list_in(tls, "certificateRefs")) {
      if (!refers_to(reference, Kind::secret, Kind::secret))
        throw Fault("InvalidCertificateRef", "a certificateRef must be a Secret");
      certificates.push_back(
          load_certificate(context_, *gateway.object, target_of(reference, Kind::secret, *gateway.object)));
    }
    if (certificates.empty())
      throw Fault("InvalidCertificateRef", "an HTTPS listener needs tls.certificateRefs");
  } catch (const Fault& fault) {
    listener.unresolved = fault;
    certificates.clear();
  }
  return certificates;
}

Gateway* Gateways::find(const ObjectId& id) {
  const auto found = gateways_.find(id);
  return found != gateways_.end() ? &found->second : nullptr;
}

bool Gateways::allows(const Gateway& gateway, const Listener& listener, const Object& route) {
  if (!listener.route_kinds.contains(route.kind)) return false;
  const json::value& rule = value_at(*listener.spec, {"allowedRoutes", "namespaces"});
  const std::string_view from = unless_empty(text_at(rule, {"from"})).value_or("Same");
  if (from != "Selector")
    return from == "All" || (from == "Same" && route.namespace_name == gateway.object->namespace_name);
  const Object* name_space = context_.find({Kind::name_space, "", route.namespace_name});
  try {
    return name_space != nullptr &&
           selects(value_at(rule, {"selector"}), value_at(name_space->whole, {"metadata", "labels"}));
  } catch (const Fault& fault) {
    context_.note_fault(*gateway.object, fault.what());
    return false;
  }
}

void Gateways::write_statuses() {
  const std::vector<std::string> published = context_.published_addresses();
  for (const auto& [id, gateway] : gateways_) write_status(gateway, published);
}

std::string Gateways::why_unreachable(const Gateway& gateway) {
  if (!gateway.addresses.empty()) return {};
  for (const Listener& listener : gateway.listeners) {
    if (const std::string why = context_.why_unpublished(listener.port);
        !why.empty() && is_programmed(listener))
      return fmt::format("the listener {}: {}", listener.name, why);
  }
  return {};
}

void Gateways::write_status(const Gateway& gateway, const std::vector<std::string>& published) {
  const Object& object = *gateway.object;
  std::string fault = gateway.refusal             ? gateway.refusal->what()
                      : gateway.listeners.empty() ? "it has no listener"
                                                  : "";
  json::array listeners;
  bool is_unbound = false;
  for (const Listener& listener : gateway.listeners) {
    listeners.push_back(status_of(object, listener));
    if (overlaps_in_tls(gateway, listener))
      listeners.back()
          .at("conditions")
          .as_array()
          .push_back(condition(object, "OverlappingTLSConfig", true, "OverlappingHostnames",
                               "another HTTPS listener on its port has some of its hosts"));
    if (const auto& own = listener.refusal ? listener.refusal : listener.unresolved; own && fault.empty())
      fault = fmt::format("the listener {}: {}", listener.name, own->what());
    is_unbound |= std::ranges::any_of(
        listener.places, [](const Listener::Place& place) { return !place.socket->failure.empty(); });
  }
  const std::string unreachable = why_unreachable(gateway);
  if (!fault.empty() || !unreachable.empty())
    context_.note_fault(object, fault.empty() ? unreachable : fault);

  const bool has_accepted = std::ranges::any_of(
      gateway.listeners, [](const Listener& each) { return !each.refusal || !each.places.empty(); });
  const bool has_programmed = std::ranges::any_of(gateway.listeners, is_programmed);
  const bool are_all_programmed = has_programmed && std::ranges::all_of(gateway.listeners, is_programmed);
  // The API counts such a Gateway as valid, though nothing of it can be served.
  const bool lacks_address = gateway.refusal && gateway.refusal->reason == "AddressNotAssigned";
  std::string_view why_not = lacks_address ? "AddressNotAssigned" : "Invalid";
  if (is_unbound && !gateway.addresses.empty()) why_not = "AddressNotUsable";
  json::array addresses;
  for (const std::string& address : gateway.addresses.empty() ? published : gateway.addresses) {
    if (has_programmed && addresses.size() < max_addresses)
      addresses.push_back(
          json::object{{"type", net::Ip::from(address) ? "IPAddress" : "Hostname"}, {"value", address}});
  }
  context_.status_of(object).members = {
      {"addresses", std::move(addresses)},
      {"listeners", std::move(listeners)},
      {"conditions",
       json::array{gateway.refusal || are_all_programmed
                       ? condition(object, "Accepted", lacks_address ? std::nullopt : gateway.refusal)
                       : condition(object, "Accepted", has_accepted, "ListenersNotValid", fault),
                   has_programmed ? condition(object, "Programmed", true, "Programmed", unreachable)
                                  : condition(object, "Programmed", false, why_not, fault)}}};
}

}  // namespace tidegate::kubernetes
