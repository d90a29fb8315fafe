#pragma once

#include "backend_tls.hpp"
#include "policies.hpp"

namespace tidegate::kubernetes {

struct ServiceReference {
  /// Of a backendRef. Throws Fault.
  static ServiceReference of(const json::value& reference, const Object& from);

  ObjectId service;
  /// A number or a name, or empty text for the only one.
  std::string port;
};

/// How one route calls its backends.
struct Caller {
  const Object& object;
  const Ancestors& ancestors;
  /// Those of the route.
  Policies::Attachments policies = {};
  /// What the route's own object sets in an upstream.
  json::object upstream_keys = {};
  /// A mirror, a fallback or an auth call does not run the filters of a Service's policies.
  bool runs_filters = true;
};

struct Backend {
  std::string upstream;
  /// Those of its Service.
  Policies::Attachments policies;
};

/// Makes an upstream of each Service port that is called, and a further one for each route that changes it.
class Backends {
 public:
  Backends(Context& context, Policies& policies) : context_(context), policies_(policies), tls_(context) {}

  /// Throws Fault. Its reason is empty if the reference is sound, and the upstream is not.
  Backend resolve(const ServiceReference& reference, const Caller& caller);
  PolicyScope scope_of(const Object& policy);
  void write_statuses() { tls_.write_statuses(); }

 private:
  const Object& service_for(const Object& from, const ObjectId& id);
  void add_upstream(const std::string& name, std::span<const Part> parts);

  Context& context_;
  Policies& policies_;
  BackendTls tls_;
};

}  // namespace tidegate::kubernetes
