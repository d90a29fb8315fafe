#pragma once

#include <memory>

#include "tidegate/http_client/client.hpp"

namespace tidegate::http_client {

/// One request and its reply at a time, over HTTP/1.1. Each step throws Error.
class Connection {
 public:
  /// The request's timeout starts here, and runs until `restart_timeout`.
  Connection(const boost::asio::any_io_executor& executor, const Request& request);
  ~Connection();

  Task<> connect(const Request& request, net::SocketAddress address);
  /// Sends the request, and reads the final head.
  Task<> send(const Request& request);
  /// Empty text at the end of the body.
  Task<std::string_view> read_some();
  void restart_timeout(Duration timeout);
  bool has_timed_out() const;
  /// Whether the reply is over, and another request may follow.
  bool is_reusable() const;

  /// Without its body.
  Response head;

 private:
  struct Streams;

  std::unique_ptr<Streams> streams_;
};

}  // namespace tidegate::http_client
