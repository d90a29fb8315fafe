#include "cpu_meter.hpp"

#include <algorithm>
#include <ctime>

namespace tidegate::script {

namespace {

Duration thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Duration CpuMeter::read() const {
  if (baseline_) return thread_cpu_time() - *baseline_;
  // A first check comes sooner than this, so any more is time in which the thread did not run.
  constexpr Duration max_unchecked = 100us;
  return spent_ + std::min(Clock::now() - started_, max_unchecked);
}

bool CpuMeter::is_over(Duration limit) {
  const Time now = Clock::now();
  if (baseline_ && now < next_reading_) return false;
  const Duration used = read();
  if (!baseline_) baseline_ = thread_cpu_time() - used;
  next_reading_ = now + (limit - used);
  return used > limit;
}

}  // namespace tidegate::script
