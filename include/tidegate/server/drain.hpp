#pragma once

#include <list>

#include "tidegate/net/lifetime.hpp"
#include "tidegate/server/worker_pool.hpp"

namespace tidegate::server {

/// Graceful shutdown: it keeps serving for `drain_delay`, closes the listeners, and waits for the
/// connections.
class Drain final : net::Job {
 public:
  using CurrentOptions = std::function<const ServerOptions&()>;

  /// With a successor, which accepts on the same sockets, there is no delay. After the delay, the listeners
  /// stay open for as long as `needs_listeners` says so.
  Drain(CurrentOptions options, WorkerPool& workers, std::vector<Binding>& bindings, bool has_successor,
        std::function<bool()> needs_listeners, std::function<void()> done);

  bool closed_listeners() const { return give_up_at_ != never; }
  bool has_successor() const { return has_successor_; }

 private:
  void run() override;

  /// The config can still change during the delay.
  const CurrentOptions options_;
  WorkerPool& workers_;
  std::vector<Binding>& bindings_;
  const bool has_successor_;
  const std::function<bool()> needs_listeners_;
  const std::function<void()> done_;
  Time give_up_at_ = never;
  net::Timer timer_{*this};
  /// One for each worker, once all have stopped accepting.
  std::list<net::Event::Subscription> last_closes_;
  net::Lifetime lifetime_;
};

}  // namespace tidegate::server
