#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "tidegate/base/sharded.hpp"
#include "tidegate/base/spin_lock.hpp"
#include "tidegate/config/fields.hpp"
#include "tidegate/resilience/adaptive_limit.hpp"

namespace tidegate::resilience {

struct BulkheadOptions {
  void describe(config::Fields& fields);

  std::uint32_t max_concurrent = 4096;
  std::uint32_t queue = 0;
  Duration queue_timeout = 1s;
  std::uint32_t threads = 0;
  bool adaptive = false;
};

/// Bounds the calls in flight, over all threads, and queues some beyond that.
class Bulkhead {
 public:
  /// Its caller owns it until it has called `dequeue`.
  struct QueueEntry {
    /// Runs on any thread, under the bulkhead's lock, when the entry has been given a slot.
    std::function<void()> on_granted;
    std::atomic<bool> granted = false;
    std::list<QueueEntry*>::iterator position;
  };

  /// Without options, it lets everyone who is waiting in.
  void configure(const std::optional<BulkheadOptions>& options);

  bool try_acquire() { return queued_.load(std::memory_order_relaxed) == 0 && take_slot(); }

  void release() {
    active_.fetch_sub(1);
    if (queued_.load() > 0) grant_slots();
  }

  /// Returns false if the queue is full.
  bool enqueue(QueueEntry& entry);

  /// Returns whether the entry was given a slot, which the caller must then release.
  bool dequeue(QueueEntry& entry);

  /// Gives an adaptive limit the latency of a call that still holds its slot.
  void observe(Duration latency, Time now);

  std::uint32_t active() const { return active_; }
  std::uint32_t queued() const { return queued_; }
  std::uint32_t limit() const { return limit_; }

 private:
  bool take_slot() {
    std::uint32_t count = active_.load();
    while (count < limit_.load(std::memory_order_relaxed)) {
      if (active_.compare_exchange_weak(count, count + 1)) return true;
    }
    return false;
  }

  void grant_slots();

  alignas(cache_line) std::atomic<std::uint32_t> active_ = 0;
  std::atomic<std::uint32_t> queued_ = 0;
  std::atomic<std::uint32_t> limit_ = 0;

  alignas(cache_line) std::mutex mutex_;
  std::list<QueueEntry*> queue_;
  std::atomic<std::uint32_t> max_queued_ = 0;

  SpinLock adaptive_lock_;
  std::optional<AdaptiveLimit> adaptive_;
};

}  // namespace tidegate::resilience
