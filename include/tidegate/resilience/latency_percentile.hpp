#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "tidegate/metrics/cells.hpp"

namespace tidegate::resilience {

/// The 95th percentile of the latest latencies. For any thread.
class LatencyPercentile {
 public:
  void observe(Duration latency) { histogram_.observe(latency); }
  /// Rounded up, by an eighth at most. Nothing until there are enough samples.
  std::optional<Duration> estimate(Time now);

 private:
  void update();

  metrics::FineHistogram histogram_;
  std::atomic<Duration> estimate_{};
  std::atomic<Time> next_update_{};
  std::mutex mutex_;
  /// As the present window began. Null before the first has ended.
  std::unique_ptr<metrics::FineHistogram::Totals> counted_;
};

}  // namespace tidegate::resilience
