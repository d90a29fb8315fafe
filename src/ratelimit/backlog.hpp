#pragma once

#include <deque>
#include <functional>

#include "redis_keys.hpp"
#include "tidegate/base/spin_lock.hpp"

namespace tidegate::ratelimit {

/// The keys that have something to tell Redis, which goes through them once in each sync_interval.
class Backlog {
 public:
  struct Work {
    /// It must call `done` once, on this worker.
    std::function<void(Hash128 key, std::function<void()> done)> send;
    /// Runs once a second.
    std::function<void()> sweep;
  };

  explicit Backlog(const RedisKeys& keys) : keys_(keys) {}

  /// For any thread. Returns false if that many keys are waiting already.
  bool add(Hash128 key, std::size_t bound);
  /// With those that are being sent.
  std::size_t size() const;
  /// Begins a round at once. For the worker that does the work.
  void hurry();
  /// The work goes on, on the calling worker, until the result is dropped. It must keep the backlog alive.
  std::shared_ptr<void> start(Work work);

 private:
  class Sender;

  Hash128 take();

  const RedisKeys& keys_;
  mutable SpinLock lock_;
  std::deque<Hash128> waiting_;
  std::atomic<std::size_t> in_flight_ = 0;
  /// Null while the work does not run.
  Sender* sender_ = nullptr;
};

}  // namespace tidegate::ratelimit
