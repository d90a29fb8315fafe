#pragma once

#include <cstddef>
#include <thread>

namespace tidegate {

/// For a long loop of background work. Where that shares a core with a worker, the kernel would otherwise let
/// it run for milliseconds while a request waits.
class PeriodicYield {
 public:
  /// A turn should take about half a millisecond.
  explicit PeriodicYield(std::size_t steps_per_turn) : steps_per_turn_(steps_per_turn) {}

  void step() {
    if (++steps_ < steps_per_turn_) return;
    steps_ = 0;
    std::this_thread::yield();
  }

 private:
  std::size_t steps_per_turn_;

  std::size_t steps_ = 0;
};

}  // namespace tidegate
