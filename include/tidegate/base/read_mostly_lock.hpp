#pragma once

#include <vector>

#include "tidegate/base/sharded.hpp"
#include "tidegate/base/spin_lock.hpp"

namespace tidegate {

/// A reader takes a lock that is its own thread's, and a writer takes them all.
class ReadMostlyLock {
 public:
  void lock_shared() { slots_[thread_shard()].lock.lock(); }
  void unlock_shared() { slots_[thread_shard()].lock.unlock(); }

  void lock() {
    for (Slot& slot : slots_) slot.lock.lock();
  }
  void unlock() {
    for (Slot& slot : slots_) slot.lock.unlock();
  }

 private:
  struct alignas(cache_line) Slot {
    SpinLock lock;
  };

  std::vector<Slot> slots_ = std::vector<Slot>(shard_count());
};

}  // namespace tidegate
