#pragma once

#include <string>
#include <string_view>

#include "model.hpp"

namespace tidegate::importers {

/// Where a source sends requests. Its parts may hold variables.
struct Address {
  /// Throws Unsupported for what is no URL.
  static Address parse(std::string_view url, Origin at);

  /// Whether the scheme is HTTP, or one that runs on it.
  bool is_http() const;
  bool is_secure() const { return scheme == "https" || scheme == "wss" || scheme == "grpcs"; }
  std::string endpoint() const;
  /// For `rewrite.host`: what a client of the URL sends.
  std::string host_header() const;
  std::string host() const;
  /// For its upstream.
  std::string name() const;

  /// Empty if `authority` is a variable that brings it.
  std::string scheme;
  std::string authority;
  std::string path = {};
};

/// With brackets round an IPv6 address.
std::string authority_of(const std::string& host, const std::string& port);

/// The upstream of a Spring or Zuul route that names a URL.
Definition upstream_at(const Address& address, Origin at);

}  // namespace tidegate::importers
