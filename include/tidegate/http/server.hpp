#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "tidegate/base/sharded.hpp"
#include "tidegate/http/exchange.hpp"
#include "tidegate/net/event.hpp"
#include "tidegate/net/revocation_lists.hpp"
#include "tidegate/net/stream.hpp"

namespace tidegate::http {

struct ServerSettings {
  std::uint64_t max_header_size = 64 * 1024;
  Duration header_timeout = 10s;
  Duration idle_timeout = 620s;
  bool allow_half_close = false;
};

/// The most header lines that one message may have.
inline constexpr std::size_t max_header_count = 1000;

class Connection;

/// How long a client that goes on sending after its last reply is read: after its last byte, and at most.
inline constexpr Duration linger_timeout = 2s;
inline constexpr Duration linger_limit = 30s;

/// The status for a head that is over its bound, given how much of it the target takes.
constexpr int status_of_large_head(std::size_t target_size, std::size_t max_header_size) {
  return target_size > max_header_size / 2 ? 414 : 431;
}

/// Counts open connections, for any thread.
class alignas(cache_line) ConnectionCount {
 public:
  void add() { count_.fetch_add(1, std::memory_order_relaxed); }
  void remove() {
    if (count_.fetch_sub(1, std::memory_order_relaxed) == 1) reached_zero_.notify();
  }
  std::size_t get() const { return count_.load(std::memory_order_relaxed); }
  const net::Event& reached_zero() const { return reached_zero_; }

 private:
  std::atomic<std::size_t> count_ = 0;
  net::Event reached_zero_;
};

/// What closing a client's connection would free, and what the client would lose.
struct Footprint {
  std::size_t bytes = 0;
  /// When a request or a reply last got further.
  Time last_progress{};
  /// Whether its requests are whole, and only their replies are awaited.
  bool awaits_upstream = false;
};

/// One listener's connections on one worker.
struct Server {
  /// Closes each connection once its requests in flight are answered. `close_all` is to come at `deadline`.
  void drain(Time deadline = never);
  void close_all();

  /// Returns how many it closed.
  std::size_t close_idle(std::size_t most);
  /// Closes the connections whose certificates are on the lists, which may be null.
  void enforce(std::shared_ptr<const net::RevocationLists> lists);

  ServerSettings settings;
  std::shared_ptr<Handler> handler;

  std::shared_ptr<ConnectionCount> open = std::make_shared<ConnectionCount>();
  net::LinkedList<Connection> connections;
  std::shared_ptr<const net::RevocationLists> revocations;
  bool draining = false;
  Time drain_deadline = never;
  /// Whether another process has taken over, so that nobody waits for the drain's end.
  bool has_successor = false;
  /// Whether a connection lasts until the kernel has sent all, which could not be counted or shed after a
  /// close.
  bool keeps_unsent = false;
};

/// A client's connection. It is made with `new`, and deletes itself when it has closed.
class Connection : public Requester, public net::Link<Connection> {
 public:
  /// What one kind of connection hands to the next.
  struct Parts {
    std::shared_ptr<Server> server;
    std::unique_ptr<net::Stream> stream;
    net::Ip peer;
    /// Whether the client's TLS ended at the proxy in front.
    bool proxied_tls = false;
  };

  explicit Connection(Parts parts);
  ~Connection() override;

  Server& server() const { return *server_; }

  /// Closes it, if it has waited a while for its next request. Returns whether it did.
  virtual bool close_if_idle() { return false; }
  virtual Footprint footprint(net::SocketBuffers sockets) const = 0;
  /// Frees what it holds, at once, and tells the client why if it can. It is then deleted.
  virtual void shed();
  /// Whether all has been sent, and it only waits for the client to notice.
  virtual bool is_closing() const { return false; }
  /// Whether its certificate is on the lists that are now in force.
  bool is_revoked() const;

  /// An exchange that knows where it came from.
  ExchangePtr new_exchange(Requester& requester) const;

  /// Defers the idle timeout while the client is still draining the kernel's send buffer.
  void extend_idle_for_slow_reader(Exchange& exchange) const;

 protected:
  /// How long a draining connection waits for a request that may be on its way.
  static constexpr Duration drain_grace = 500ms;

  static constexpr std::string_view shed_detail = "its connection was closed to stay under server.max_memory";

  Parts hand_over() { return {server_, std::move(stream_), peer_, proxied_tls_}; }

  /// Whether the timer for the next request has run so long that none is likely to be on its way.
  bool has_idled_past_grace(const net::Timer& idle_timer) const {
    return !stream_->has_input() &&
           idle_timer.deadline() - server_->settings.idle_timeout <= net::now() - drain_grace;
  }

  /// Ends a connection whose peer may still be sending: a plain close would reset it, and lose the last
  /// reply.
  void linger();
  bool must_keep_unsent() const {
    return server_->keeps_unsent && !server_->draining && stream_->has_unsent();
  }

  std::shared_ptr<Server> server_;
  std::unique_ptr<net::Stream> stream_;
  net::Ip peer_;
  bool proxied_tls_;

 private:
  mutable std::string peer_text_;
  mutable std::shared_ptr<void> pinned_pools_;
};

}  // namespace tidegate::http
