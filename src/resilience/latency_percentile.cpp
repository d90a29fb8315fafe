#include "tidegate/resilience/latency_percentile.hpp"

#include <numeric>

namespace tidegate::resilience {

namespace {

constexpr Duration update_interval = 100ms;
// A window ends once it has this many. The first ends sooner, to have something to go by.
constexpr std::uint64_t window_samples = 200;
constexpr std::uint64_t first_window_samples = 40;

}  // namespace

std::optional<Duration> LatencyPercentile::estimate(Time now) {
  Time due = next_update_.load(std::memory_order_relaxed);
  const bool has_none = estimate_.load(std::memory_order_relaxed) == 0s;
  if (has_none || (now >= due && next_update_.compare_exchange_strong(due, now + update_interval))) update();
  const Duration estimate = estimate_.load(std::memory_order_relaxed);
  return estimate > 0s ? std::optional(estimate) : std::nullopt;
}

void LatencyPercentile::update() {
  using metrics::FineHistogram;
  const std::lock_guard lock(mutex_);
  const FineHistogram::Totals totals = histogram_.totals();
  FineHistogram::Totals window = totals;
  for (std::size_t i = 0; counted_ && i < window.size(); ++i) window[i] -= (*counted_)[i];
  const std::uint64_t samples = std::accumulate(window.begin(), window.end(), std::uint64_t{0});
  if (samples < (counted_ ? window_samples : first_window_samples)) return;

  std::size_t bucket = 0;
  for (std::uint64_t seen = window[0]; 100 * seen < 95 * samples;) seen += window[++bucket];
  const std::chrono::duration<double> upper_end(
      (FineHistogram::middle_seconds(bucket) + FineHistogram::middle_seconds(bucket + 1)) / 2);
  estimate_ = std::chrono::duration_cast<Duration>(upper_end);
  counted_ = std::make_unique<FineHistogram::Totals>(totals);
}

}  // namespace tidegate::resilience
