#pragma once

#include <optional>
#include <string_view>

#include "tidegate/http/body.hpp"
#include "tidegate/http/headers.hpp"

namespace tidegate::http {

/// Hop-by-hop headers are not in `headers`: what they meant is in the other members.
struct Request {
  void clear();

  /// Copies all but the body and the tunnel.
  void copy_head(const Request& other);

  void set_host(std::string_view value);
  std::string_view path() const { return target.substr(0, target.find('?')); }
  std::string_view query() const { return target.substr(std::min(path().size() + 1, target.size())); }
  bool is_idempotent() const;
  bool is_grpc() const;
  bool has_grpc_deadline() const { return is_grpc() && headers.find("grpc-timeout"); }

  std::string_view method;
  /// Path and query.
  std::string_view target;
  /// With its port, as the client sent it.
  std::string_view host;
  Headers headers;
  /// Null if there is none.
  BodyPtr body;
  std::optional<std::uint64_t> length;
  /// Set if the client asks for a WebSocket: what it sends after the upgrade.
  Body* tunnel = nullptr;
  bool accepts_trailers = false;
};

struct Response {
  void clear();
  void copy_head(const Response& other);
  /// Replaces this one by the other's head, without a copy.
  void take_head(Response& other);

  /// 0 until there is a response.
  int status = 0;
  /// HTTP/1.1's reason phrase. Empty stands for the usual one.
  std::string_view phrase;
  Headers headers;
  BodyPtr body;
  std::optional<std::uint64_t> length;
};

}  // namespace tidegate::http
