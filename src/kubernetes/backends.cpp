#include "backends.hpp"

#include <algorithm>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace tidegate::kubernetes {

namespace {

std::string number_of(const json::value& port) {
  return std::to_string(integer_at(port, {"port"}).value_or(0));
}

const json::value& port_of(const Object& service, std::string_view wanted) {
  const auto ports = items_at(service.spec(), {"ports"});
  if (wanted.empty() && ports.size() > 1)
    throw Fault("BackendNotFound", fmt::format("{} has several ports, so name one", service.title()));
  const auto found = std::ranges::find_if(ports, [&](const json::value& port) {
    return unless_empty(text_at(port, {"protocol"})).value_or("TCP") == "TCP" &&
           (wanted.empty() ||
            (parse_number<int>(wanted) ? number_of(port) == wanted : text_at(port, {"name"}) == wanted));
  });
  if (found == ports.end())
    throw Fault("BackendNotFound", fmt::format("{} has no TCP port {}", service.title(), wanted));
  return *found;
}

}  // namespace

ServiceReference ServiceReference::of(const json::value& reference, const Object& from) {
  if (!refers_to(reference, Kind::service, Kind::service))
    throw Fault("InvalidKind", "a backend must be a Service");
  const std::optional<int> port = port_in(reference);
  return {target_of(reference, Kind::service, from), port ? std::to_string(*port) : ""};
}

const Object& Backends::service_for(const Object& from, const ObjectId& id) {
  const Object* service = context_.follow(from, id);
  if (service == nullptr) throw Fault("BackendNotFound", fmt::format("there is no {}", id.title()));
  if (text_at(service->spec(), {"type"}) == "ExternalName")
    throw Fault("InvalidKind",
                fmt::format("{} is of type ExternalName, which could lead anywhere", id.title()));
  return *service;
}

Backend Backends::resolve(const ServiceReference& reference, const Caller& caller) {
  const Object& service = service_for(caller.object, reference.service);
  const json::value& port = port_of(service, reference.port);
  const std::string_view port_name = text_at(port, {"name"});
  Backend backend{fmt::format("{}:{}", service.key(), number_of(port)),
                  policies_.attached_to(service, port_name, caller.ancestors)};

  if (!caller.runs_filters && service.namespace_name != caller.object.namespace_name &&
      std::ranges::any_of(backend.policies, &Policies::Attachment::has_filters))
    throw Fault("RefNotPermitted",
                fmt::format("this would skip the filters that a policy puts before {}", service.title()));

  json::object discover{{"kubernetes", service.key()}};
  // Discovery would take a name such as "8080" for a number.
  if (!port_name.empty())
    discover["port"] = parse_number<int>(port_name) ? number_of(port) : std::string(port_name);
  std::vector<Part> parts{{&service, {}}};
  parts.front().keys["discover"] = std::move(discover);
  const std::string_view protocol = text_at(port, {"appProtocol"});
  const bool speaks_http2 = protocol == "kubernetes.io/h2c" || protocol == "grpc";
  if (speaks_http2 || caller.object.kind == Kind::grpc_route) parts.front().keys["protocol"] = "http2";
  if (!speaks_http2 && caller.object.kind == Kind::grpc_route) backend.upstream += "/grpc";
  if (auto tls = tls_.part_for(service, port_name, caller.ancestors)) {
    parts.push_back(std::move(*tls));
  } else if (protocol == "kubernetes.io/wss" && !caller.upstream_keys.contains("tls")) {
    throw Fault("UnsupportedProtocol",
                fmt::format("the appProtocol of {} needs a BackendTLSPolicy", service.title()));
  }
  if (!caller.upstream_keys.empty()) {
    parts.push_back({&caller.object, caller.upstream_keys});
    backend.upstream += fmt::format("/{}/{}", lowercase(info(caller.object.kind).name), caller.object.name);
  }
  // A policy with a fault closes the route, and is left out here.
  for (const Policies::Attachment* policy : caller.policies) {
    if (!policy->fault().empty()) continue;
    parts.push_back(policy->part({"balancer", "health_check"}));
    if (!parts.back().keys.empty())
      backend.upstream += fmt::format("/policy/{}/{}", caller.object.namespace_name, policy->name());
  }
  for (const Policies::Attachment* policy : backend.policies) {
    if (policy->fault().empty())
      parts.push_back(policy->part({"retries", "breaker", "bulkhead", "balancer", "health_check"}));
  }
  backend.upstream = bounded_name(backend.upstream);
  if (!context_.config.has_upstream(backend.upstream)) add_upstream(backend.upstream, parts);
  return backend;
}

void Backends::add_upstream(const std::string& name, std::span<const Part> parts) {
  std::uint64_t fingerprint = 0;
  for (const Part& part : parts) fingerprint = hash64(json::serialize(part.keys), fingerprint);
  const auto problem = context_.config.add_upstream(name, context_.node_of(parts), fingerprint);
  if (!problem) return;
  if (const Object* owner = context_.owner_of(problem->at)) policies_.blame(*owner, problem->message);
  throw Fault("", fmt::format("the upstream {}: {}", name, problem->message));
}

PolicyScope Backends::scope_of(const Object& policy) {
  const auto upstream_for = [this, &policy](std::string_view text) {
    const std::string namespace_name(contains(text, "/") ? take_until(text, '/') : policy.namespace_name);
    const std::string name(take_until(text, ':'));
    const Ancestors none;
    return resolve({{Kind::service, namespace_name, name}, std::string(text)},
                   {.object = policy, .ancestors = none, .runs_filters = false})
        .upstream;
  };
  return {upstream_for, [this, &policy](const ObjectId& service) { service_for(policy, service); }};
}

}  // namespace tidegate::kubernetes
