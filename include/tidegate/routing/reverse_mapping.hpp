#pragma once

#include "tidegate/routing/rewrite.hpp"

namespace tidegate::routing {

/// Undoes a rewrite in what an upstream's reply says of its own address.
class ReverseMapping {
 public:
  /// Tells the upstream where it is mounted.
  static void add_forwarded_prefix(std::string_view prefix, http::Headers& headers);

  static bool maps(std::string_view header) {
    return iequals(header, "Location") || iequals(header, "Content-Location") || iequals(header, "Refresh") ||
           iequals(header, "Set-Cookie");
  }

  /// `endpoints` are the upstream's other names, as host:port.
  ReverseMapping(const Match& match, const Rewrite& rewrite, std::span<const std::string_view> endpoints,
                 http::Exchange& exchange);

  void apply() const;

 private:
  std::string map_url(std::string_view url) const;
  std::string map_path(std::string_view path) const;
  std::string map_refresh(std::string_view value) const;
  std::string map_cookie(std::string_view value) const;
  bool is_upstreams_domain(std::string_view domain) const;

  http::Exchange& exchange_;
  std::span<const std::string_view> endpoints_;
  /// Neither has a final slash, so the root is empty.
  std::string_view public_prefix_;
  std::string_view upstream_prefix_;
};

}  // namespace tidegate::routing
