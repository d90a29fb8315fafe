#pragma once

#include <deque>

#include "tidegate/proxy/front.hpp"
#include "tidegate/server/acceptor.hpp"
#include "tidegate/server/bindings.hpp"
#include "tidegate/server/opening.hpp"

namespace tidegate::server {

class Station;

/// What the workers know of each other, so that they share the connections.
struct Crew {
  struct Member {
    std::shared_ptr<net::Mailbox> mailbox;
    std::shared_ptr<std::atomic<std::size_t>> connections;
    /// For the member's own thread.
    Station* station = nullptr;
  };

  std::size_t connections() const;

  std::vector<Member> members;
  std::atomic<std::size_t> max_connections = 0;
};

/// One worker's listeners and connections. It lives on that worker.
class Station final : net::Job, net::IdleHolder {
 public:
  Station(Crew& crew, std::size_t position, LineWriter& access_writer);
  /// Closes every connection.
  ~Station() override;

  /// Listeners that are not among the bindings drain.
  void apply(std::shared_ptr<const proxy::RouteTable> table, const ServerOptions& options,
             const std::vector<Binding>& bindings);
  void drain() { retire_all_but({}); }
  void flush_log() { desk_.access_log.flush(); }

 private:
  struct Listener {
    enum Purpose { serving, overloaded, without_tls };

    std::array<std::shared_ptr<http::Server>, 3> servers;
    std::shared_ptr<const Entrance> entrance;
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

  Crew& crew_;
  const std::size_t position_;
  std::size_t compared_with_ = 0;
  proxy::Desk desk_;
  Duration drain_timeout_{};
  std::map<std::uint64_t, Listener> listeners_;
  net::Timer timer_{*this};
};

}  // namespace tidegate::server
