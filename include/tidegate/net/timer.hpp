#pragma once

#include <cstdint>
#include <vector>

#include "tidegate/net/job.hpp"

namespace tidegate::net {

/// Wakes a job at a deadline. Moving the deadline later only stores a number.
class Timer {
 public:
  explicit Timer(Job& job) : job_(job) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  void set(Time deadline) {
    deadline_ = deadline;
    if (deadline < queued_for_) requeue();
  }

  void set_after(Duration span) { set(now() + span); }
  void clear() { deadline_ = never; }
  Time deadline() const { return deadline_; }
  bool is_set() const { return deadline_ != never; }
  bool expired() const { return deadline_ <= now(); }

 private:
  friend class TimerQueue;

  void requeue();

  Job& job_;
  Time deadline_ = never;
  Time queued_for_ = never;
  std::size_t index_ = 0;
};

/// A worker's timers, as a binary heap.
class TimerQueue {
 public:
  Time next() const { return heap_.empty() ? never : heap_.front()->queued_for_; }
  void fire_due();
  void release_spare() { heap_.shrink_to_fit(); }

 private:
  friend Timer;

  void insert(Timer& timer);
  void erase(Timer& timer);
  void settle(Timer& timer, std::size_t index);

  std::vector<Timer*> heap_;
};

}  // namespace tidegate::net
