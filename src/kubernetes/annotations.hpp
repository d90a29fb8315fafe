#pragma once

#include "spec.hpp"
#include "tidegate/kubernetes/status.hpp"

namespace tidegate::kubernetes {

/// What the ingress-nginx annotations of an Ingress ask for.
struct Annotations {
  static Annotations of(const Object& ingress);

  /// For each of its routes, in the file's own words.
  json::object route_keys;
  json::object upstream_keys;
  bool uses_regex = false;
  std::string rewrite_target;
  std::string upstream_host;
  /// For the hosts that have a certificate, and for all.
  bool redirects_tls_hosts = true;
  bool redirects_all_hosts = false;
  bool is_canary = false;
  /// Why its routes are closed, or empty text.
  std::string refusal;
  /// Those that have no effect.
  std::vector<std::string> unsupported;
};

}  // namespace tidegate::kubernetes
