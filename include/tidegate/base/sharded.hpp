#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace tidegate {

inline constexpr std::size_t cache_line = 64;

/// How many shards a Sharded has: one for each CPU, within a bound.
std::size_t shard_count();

std::size_t next_shard();

/// The shard that the calling thread writes to. Unless a thread sets its own, they take turns by first use.
inline std::size_t& thread_shard() {
  thread_local std::size_t shard = next_shard();
  return shard;
}

/// One T for each thread, made on first use, so that counting does not bounce cache lines between cores.
/// Threads can share a shard, so T's members are atomic.
template <class T>
class Sharded {
 public:
  Sharded() = default;
  Sharded(const Sharded&) = delete;
  Sharded& operator=(const Sharded&) = delete;
  ~Sharded() {
    for (std::size_t i = 0; i < shard_count(); ++i) delete shards_[i].load();
  }

  T& local() {
    std::atomic<Shard*>& slot = shards_[thread_shard()];
    Shard* shard = slot.load(std::memory_order_acquire);
    if (shard == nullptr) [[unlikely]] {
      auto made = std::make_unique<Shard>();
      if (slot.compare_exchange_strong(shard, made.get())) shard = made.release();
    }
    return shard->value;
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t i = 0; i < shard_count(); ++i) {
      if (Shard* shard = shards_[i].load(std::memory_order_acquire)) visit(shard->value);
    }
  }

 private:
  struct alignas(cache_line) Shard {
    T value{};
  };

  std::unique_ptr<std::atomic<Shard*>[]> shards_ = std::make_unique<std::atomic<Shard*>[]>(shard_count());
};

}  // namespace tidegate
