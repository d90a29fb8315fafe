#pragma once

#include <deque>

#include "tidegate/proxy/proxy_handler.hpp"
#include "tidegate/server/acceptor.hpp"
#include "tidegate/server/bindings.hpp"
#include "tidegate/server/connection_setup.hpp"

namespace tidegate::server {

class ConnectionHandler;

/// What the workers know of each other, so that they share the connections.
struct ConnectionBalancer {
  struct Member {
    /// Calls `function(handler)` on the member's thread, unless its handler has gone by then.
    void post_urgent(auto function) const {
      mailbox->post_urgent([this, function = std::move(function)] {
        if (handler != nullptr) function(*handler);
      });
    }

    std::shared_ptr<net::Mailbox> mailbox;
    std::shared_ptr<http::ConnectionCount> connections;
    /// For the member's own thread.
    ConnectionHandler* handler = nullptr;
  };

  std::size_t connections() const;

  std::vector<Member> members;
  std::atomic<std::size_t> max_connections = 0;
  std::atomic<bool> counts_socket_buffers = false;
};

/// One worker's listeners and connections. It lives on that worker.
class ConnectionHandler final : net::Job, net::IdleConnectionOwner {
 public:
  ConnectionHandler(ConnectionBalancer& balancer, std::size_t position, telemetry::Sinks& sinks);
  /// Closes every connection.
  ~ConnectionHandler() override;

  /// Listeners that are not among the bindings drain.
  void apply(std::shared_ptr<const proxy::RouteTable> table, const ServerOptions& options,
             const std::vector<Binding>& bindings);
  void drain(bool has_successor);
  void close_connections();

  std::vector<http::Connection*> connections();
  /// While it is, new requests are refused.
  void set_overloaded(bool is_overloaded);

 private:
  struct Listener {
    enum Purpose { serving, overloaded, without_tls };

    std::array<std::shared_ptr<http::Server>, 3> servers;
    std::shared_ptr<const ListenerConfig> listener_config;
    /// Null once it drains.
    std::unique_ptr<Acceptor> acceptor;
    Time close_at = never;
  };

  void run() override;
  std::size_t close_idle(std::size_t most) override;
  void open(const Binding& binding);
  void retire_all_but(const std::vector<Binding>& bindings);
  void accept(std::uint64_t id, Descriptor socket, const net::Ip& peer);
  void hand_to(std::size_t member, std::uint64_t id, std::shared_ptr<Descriptor> socket, const net::Ip& peer,
               bool may_return);

  ConnectionBalancer& balancer_;
  const std::size_t position_;
  std::size_t compared_with_ = 0;
  proxy::WorkerState worker_state_;
  Duration drain_timeout_{};
  /// Empty unless it is overloaded.
  http::Failure refusal_;
  std::map<std::uint64_t, Listener> listeners_;
  net::Timer timer_{*this};
};

}  // namespace tidegate::server
