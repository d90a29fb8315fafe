#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tidegate/cache/options.hpp"
#include "tidegate/cache/selector.hpp"
#include "tidegate/http/exchange.hpp"

namespace tidegate::cache {

/// Where a request's reply is stored. The views last as long as the exchange.
struct Key {
  /// `origin` stands for the route and its upstream.
  static Key of(const http::Exchange& exchange, const RouteOptions& options, std::uint64_t origin,
                const Caller& caller);

  /// The path as routes see it, and the query. Purges and unsafe methods go by this and the host.
  std::string_view url;
  /// All else but the variant. It starts with `host_prefix`.
  std::string_view partition;
  Caller caller;
  /// Whether the request has a parameter that `ignore_query` leaves out.
  bool omits_parameter = false;
};

/// How a host's partitions start, with or without a default port.
std::string host_prefix(std::string_view authority);

/// As in a key.
std::string url_of(std::string_view path, std::string_view query,
                   std::span<const std::string> ignored_parameters,
                   std::string_view credential_parameter = {});

}  // namespace tidegate::cache
