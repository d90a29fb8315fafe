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
  /// Whether X-Forwarded-Proto says so. Once the client is identified, that is ours or a trusted proxy's.
  bool is_forwarded_as_https() const;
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
  /// Set if the client asks for an upgrade: what it sends after that.
  Body* tunnel = nullptr;
  /// With a tunnel: the protocols that the client offers, until its route has chosen one.
  std::string_view upgrade;
  bool accepts_trailers = false;
};

/// Undoes what the rest of a route does to a request's head, so that the request can be sent through it
/// again.
class SavedHead {
 public:
  explicit SavedHead(const Request& request)
      : method_(request.method),
        target_(request.target),
        host_(request.host),
        headers_(request.headers.begin(), request.headers.end()) {}

  /// For the request that it was saved from. The body and its length stay as they are.
  void restore(Request& request) const;

 private:
  std::string_view method_;
  std::string_view target_;
  std::string_view host_;
  std::vector<Header> headers_;
};

struct Response {
  enum class Origin : std::uint8_t {
    upstream,
    gateway,
    /// The gateway's own account of a refusal, as problem details.
    problem,
  };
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
  /// Whether it has been given the headers that every response has.
  bool has_common_headers = false;
  /// Whether it came with a body, which must not be lost by mistake.
  bool needs_body = false;
  Origin origin = Origin::upstream;
};

}  // namespace tidegate::http
