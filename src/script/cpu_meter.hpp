#pragma once

#include <optional>

#include "tidegate/base/time.hpp"

namespace tidegate::script {

/// Counts the thread's CPU time over several runs. A run that is never checked, as most are, costs no system
/// call.
class CpuMeter {
 public:
  void start() {
    started_ = Clock::now();
    baseline_.reset();
  }
  void stop() { spent_ = read(); }
  /// Of the runs that have stopped.
  Duration spent() const { return spent_; }

  // During a run.
  Duration read() const;
  /// Reads the wall clock alone, until enough of that has passed.
  bool is_over(Duration limit);
  /// Takes time off again. The run must have been checked.
  void refund(Duration span) { baseline_.value() += span; }
  /// For when the limit has been lowered.
  void forget_estimate() { next_reading_ = {}; }

 private:
  Duration spent_{};
  Time started_;
  /// The thread's CPU time, less all that has been spent. Empty until the run's first check.
  std::optional<Duration> baseline_;
  Time next_reading_;
};

}  // namespace tidegate::script
