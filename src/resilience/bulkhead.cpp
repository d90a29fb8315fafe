#include "tidegate/resilience/bulkhead.hpp"

namespace tidegate::resilience {

void BulkheadOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.add("max_concurrent", max_concurrent, Integer{1, 10'000'000},
             "The most calls in flight, for the whole process.");
  fields.add("queue", queue, Integer{0, 1'000'000}, "Calls that may wait for a slot, first in, first out.");
  fields.add("queue_timeout", queue_timeout, Span{}, "How long a call may wait in the queue.");
  fields.add("threads", threads, Integer{0, 256},
             "Runs this upstream's connections on a pool of that many threads.");
  fields.add("adaptive", adaptive, Boolean{},
             "Lets the limit follow measured latency, up to max_concurrent.");
  if (fields.checking() && queue == 0 && queue_timeout != BulkheadOptions{}.queue_timeout)
    fields.warn("queue_timeout", "has no effect without a queue");
  if (fields.checking() && threads > 0 && !fields.has("max_concurrent"))
    fields.warn("threads", "isolates CPU but bounds no calls; set max_concurrent too");
}

void Bulkhead::configure(const std::optional<BulkheadOptions>& options) {
  {
    const std::lock_guard lock(adaptive_lock_);
    if (options && options->adaptive) {
      if (!adaptive_) adaptive_.emplace(options->max_concurrent);
      adaptive_->set_ceiling(options->max_concurrent);
      limit_ = adaptive_->limit();
    } else {
      adaptive_.reset();
      limit_ = options ? options->max_concurrent : UINT32_MAX;
    }
    // An adaptive limit reads the count at each call.
    keeps_spares_up_to_ = adaptive_ ? 0 : limit_ / 2;
  }
  max_queued_ = options ? options->queue : 0;
  grant_slots();
}

bool Bulkhead::take_free_slot() {
  std::uint32_t count = taken_.load();
  while (count < limit_.load(std::memory_order_relaxed)) {
    if (taken_.compare_exchange_weak(count, count + 1)) return true;
  }
  return false;
}

bool Bulkhead::take_slot() {
  if (take_free_slot()) return true;
  // Without the lock, slots that another thread is reclaiming would seem to be in use.
  const std::lock_guard lock(reclaim_lock_);
  spares_.for_each([&](std::atomic<std::uint32_t>& spare) {
    if (spare > 0) taken_ -= spare.exchange(0);
  });
  return take_free_slot();
}

std::uint32_t Bulkhead::active() const {
  std::uint32_t spare = 0;
  spares_.for_each([&](const std::atomic<std::uint32_t>& count) { spare += count; });
  const std::uint32_t taken = taken_;
  return taken - std::min(spare, taken);
}

bool Bulkhead::enqueue(QueueEntry& entry) {
  {
    const std::lock_guard lock(mutex_);
    if (queue_.size() >= max_queued_) return false;
    entry.position = queue_.insert(queue_.end(), &entry);
    ++queued_;
  }
  // A slot may have come free before the place could be seen.
  grant_slots();
  return true;
}

bool Bulkhead::dequeue(QueueEntry& entry) {
  const std::lock_guard lock(mutex_);
  if (entry.granted) return true;
  queue_.erase(entry.position);
  --queued_;
  return false;
}

void Bulkhead::grant_slots() {
  const std::lock_guard lock(mutex_);
  while (!queue_.empty() && take_slot()) {
    QueueEntry& entry = *queue_.front();
    queue_.pop_front();
    --queued_;
    entry.granted = true;
    entry.on_granted();
  }
}

void Bulkhead::observe(Duration latency, Time now) {
  const std::lock_guard lock(adaptive_lock_);
  if (!adaptive_) return;
  adaptive_->observe(latency, active(), now);
  limit_ = adaptive_->limit();
}

}  // namespace tidegate::resilience
