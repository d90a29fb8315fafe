#include "tidegate/http_client/client.hpp"

#include <fmt/format.h>

#include "connection.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::http_client {

namespace {

using ConnectionPtr = std::shared_ptr<Connection>;

enum class Read { head, whole };

bool is_redirect(const Request& request, const Response& head) {
  return request.method == "GET" && head.headers.find("Location") &&
         ((head.status >= 301 && head.status <= 303) || head.status == 307 || head.status == 308);
}

void follow(Request& request, std::string_view location) {
  http::Url next;
  try {
    next = request.url.resolve(location);
  } catch (const config::Invalid& invalid) {
    throw Error(fmt::format("a redirect that cannot be followed: {}", invalid.what()));
  }
  if (request.url.tls && !next.tls) throw Error("a redirect from https:// to http://");
  if (next.host != request.url.host) request.tls.server_name.clear();
  if (next.host != request.url.host || next.port != request.url.port) {
    if (request.keeps_to_origin) throw Error("a redirect to another server");
    request.unix_socket.clear();
    std::erase_if(request.headers, [](const auto& header) {
      return iequals(header.first, "Authorization") || iequals(header.first, "Cookie");
    });
  }
  request.url = std::move(next);
}

Task<std::vector<net::SocketAddress>> addresses_of(net::Resolver& resolver, const Request& request) {
  std::vector<net::SocketAddress> addresses;
  if (!request.unix_socket.empty()) {
    addresses.emplace_back(request.unix_socket);
    co_return addresses;
  }
  const net::Resolver::Answer answer = co_await resolver.resolve(request.url.host);
  if (answer.addresses.empty())
    throw Error(fmt::format("{} does not resolve: {}", request.url.host, answer.error));
  for (const net::Ip& ip : answer.addresses) addresses.emplace_back(ip, request.url.port);
  co_return addresses;
}

Task<> read_body(Connection& connection) {
  for (bool more = true; more;) {
    const std::string_view bytes = co_await connection.read_some();
    connection.head.body += bytes;
    more = !bytes.empty();
  }
}

Task<ConnectionPtr> try_each_address(net::Resolver& resolver, const Request& request, Read read) {
  const std::vector<net::SocketAddress> addresses = co_await addresses_of(resolver, request);
  // Not the task's, which runs nothing once that is abandoned: a kept connection serves later tasks too.
  const auto executor = net::Worker::current().executor();
  for (std::size_t next = 0;;) {
    bool was_sent = false;
    try {
      auto connection = std::make_shared<Connection>(executor, request);
      co_await connection->connect(request, addresses[next++]);
      was_sent = true;
      co_await connection->send(request);
      if (read == Read::whole && !is_redirect(request, connection->head)) co_await read_body(*connection);
      co_return connection;
    } catch (const Error&) {
      if (next == addresses.size() || (was_sent && request.method != "GET")) throw;
    }
  }
}

Task<ConnectionPtr> follow_redirects(net::Resolver& resolver, Request& request, Read read) {
  for (int redirects = 0;; ++redirects) {
    ConnectionPtr connection;
    try {
      connection = co_await try_each_address(resolver, request, read);
    } catch (const boost::system::system_error& error) {
      // Asio throws for a cancellation, and for want of descriptors.
      throw Error(error.code().message());
    }
    if (!is_redirect(request, connection->head)) co_return connection;
    if (redirects == max_redirects) throw Error(fmt::format("more than {} redirects", max_redirects));
    follow(request, connection->head.headers.find("Location").value());
  }
}

}  // namespace

int ResponseStream::status() const {
  return connection_->head.status;
}

const http::Headers& ResponseStream::headers() const {
  return connection_->head.headers;
}

Task<std::string_view> ResponseStream::read_some(Duration timeout) {
  connection_->restart_timeout(timeout);
  return connection_->read_some();
}

Task<Response> fetch(net::Resolver& resolver, Request request) {
  const ConnectionPtr connection = co_await follow_redirects(resolver, request, Read::whole);
  co_return std::move(connection->head);
}

Task<ResponseStream> open(net::Resolver& resolver, Request request) {
  ConnectionPtr connection = co_await follow_redirects(resolver, request, Read::head);
  co_return ResponseStream(std::move(connection));
}

Task<Response> Session::fetch(net::Resolver& resolver, Request request) {
  ConnectionPtr connection = std::move(idle_);
  try {
    if (connection) {
      connection->restart_timeout(request.timeout);
      co_await connection->send(request);
      co_await read_body(*connection);
    }
  } catch (const Error&) {
    if (connection->has_timed_out()) throw;
    connection.reset();
  }
  if (!connection) connection = co_await try_each_address(resolver, request, Read::whole);
  if (connection->is_reusable()) idle_ = connection;
  co_return std::exchange(connection->head, {});
}

}  // namespace tidegate::http_client
