#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "tidegate/http/target.hpp"
#include "tidegate/net/resolver.hpp"
#include "tidegate/net/task.hpp"
#include "tidegate/net/tls_context.hpp"

namespace tidegate::http_client {

// The gateway's own calls to other servers, on Asio and Beast. They run on a worker, and can be cancelled.
// Outside a Session, each has a connection of its own.

inline constexpr int max_redirects = 5;
inline constexpr std::size_t max_head_size = 64 * 1024;

/// Says why there is no whole reply, in words for the log.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The reply is past `max_body`.
class TooLarge : public Error {
 public:
  using Error::Error;
};

struct Request {
  http::Url url;
  std::string method = "GET";
  /// Authorization and Cookie do not follow a redirect to another origin.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  net::TlsClientOptions tls;
  /// In place of the URL's host, unless it is empty.
  std::string unix_socket;
  /// For each address and redirect: from the connect to the end of the head or, for `fetch`, of the body.
  Duration timeout = 10s;
  /// Of the whole reply.
  std::uint64_t max_body = 1024 * 1024;
  /// Refuses a redirect to another host or port.
  bool keeps_to_origin = false;
};

struct Response {
  int status = 0;
  http::Headers headers;
  std::string body;
};

class Connection;

/// A reply whose body is read as it comes. Dropping it closes the connection.
class ResponseStream {
 public:
  explicit ResponseStream(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  int status() const;
  const http::Headers& headers() const;
  /// The next bytes, valid until the next call, or empty text at the end. Throws Error.
  Task<std::string_view> read_some(Duration timeout);

 private:
  std::shared_ptr<Connection> connection_;
};

/// These try each of the name's addresses, and a GET follows redirects, but not from https:// to http://.
/// They throw Error.
Task<Response> fetch(net::Resolver& resolver, Request request);
Task<ResponseStream> open(net::Resolver& resolver, Request request);

/// Calls to one server, one at a time, over a connection that is kept between them.
class Session {
 public:
  /// Follows no redirect. The request must be safe to repeat, since the server may have closed the
  /// connection.
  Task<Response> fetch(net::Resolver& resolver, Request request);

 private:
  std::shared_ptr<Connection> idle_;
};

}  // namespace tidegate::http_client
