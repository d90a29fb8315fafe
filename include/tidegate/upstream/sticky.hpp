#pragma once

#include <optional>
#include <string>

#include "tidegate/config/fields.hpp"
#include "tidegate/http/exchange.hpp"

namespace tidegate::upstream {

/// A cookie that pins clients to endpoints. Upstreams may share one, in which each then has a part.
struct StickyOptions {
  void describe(config::Fields& fields);

  std::string cookie_of(std::string_view upstream) const;
  /// What stands for an endpoint in the cookie, on every gateway.
  std::uint64_t token_of(std::string_view upstream, std::string_view endpoint) const;
  /// The one that the request has for the upstream.
  std::optional<std::uint64_t> read(const http::Request& request, std::string_view upstream) const;
  /// Adds the Set-Cookie to the response.
  void pin(http::Exchange& exchange, std::string_view upstream, std::uint64_t token) const;

  /// Empty for a name of each upstream's own.
  std::string cookie;
  std::optional<Duration> ttl;
  std::string path = "/";
  std::string secret;
};

}  // namespace tidegate::upstream
