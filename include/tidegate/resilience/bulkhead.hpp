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
///
/// Far from the limit, a thread keeps the slots that it frees for its next calls, and so writes nothing that
/// others read. Such spare slots count as taken, and are reclaimed before anyone is refused.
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

  bool try_acquire() { return queued_.load(std::memory_order_relaxed) == 0 && (take_spare() || take_slot()); }

  void release() {
    if (taken_.load() <= keeps_spares_up_to_.load(std::memory_order_relaxed)) {
      spares_.local().fetch_add(1);
    } else {
      taken_.fetch_sub(1);
    }
    if (queued_.load() > 0) grant_slots();
  }

  /// Returns false if the queue is full.
  bool enqueue(QueueEntry& entry);

  /// Returns whether the entry was given a slot, which the caller must then release.
  bool dequeue(QueueEntry& entry);

  /// Gives an adaptive limit the latency of a call that still holds its slot.
  void observe(Duration latency, Time now);

  std::uint32_t active() const;
  std::uint32_t queued() const { return queued_; }
  std::uint32_t limit() const { return limit_; }

 private:
  bool take_spare() {
    // The limit may have been lowered since the slot was kept.
    if (taken_.load() > limit_.load(std::memory_order_relaxed)) return false;
    std::atomic<std::uint32_t>& spare = spares_.local();
    std::uint32_t count = spare.load();
    while (count > 0) {
      if (spare.compare_exchange_weak(count, count - 1)) return true;
    }
    return false;
  }

  bool take_slot();
  bool take_free_slot();
  void grant_slots();

  alignas(cache_line) std::atomic<std::uint32_t> taken_ = 0;
  std::atomic<std::uint32_t> keeps_spares_up_to_ = 0;
  std::atomic<std::uint32_t> queued_ = 0;
  std::atomic<std::uint32_t> limit_ = 0;
  Sharded<std::atomic<std::uint32_t>> spares_;

  alignas(cache_line) std::mutex mutex_;
  std::list<QueueEntry*> queue_;
  std::atomic<std::uint32_t> max_queued_ = 0;

  SpinLock reclaim_lock_;
  SpinLock adaptive_lock_;
  std::optional<AdaptiveLimit> adaptive_;
};

}  // namespace tidegate::resilience
