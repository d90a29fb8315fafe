#include "tidegate/discovery/tracker.hpp"

namespace tidegate::discovery {

namespace {

constexpr Duration min_update_interval = 25ms;
// Short of the second for which a request waits for an upstream's first endpoints.
constexpr Duration max_first_answer_wait = 500ms;

}  // namespace

void Tracker::run() {
  if (net::now() < next_update_) return timer_.set(next_update_);
  timer_.clear();
  update();
  next_update_ = Clock::now() + min_update_interval;
}

bool Tracker::has_waited_enough(const SourceStatus& status) {
  if (status.state == SourceStatus::State::failing || net::now() >= began_ + max_first_answer_wait)
    return true;
  timer_.set(began_ + max_first_answer_wait);
  return false;
}

}  // namespace tidegate::discovery
