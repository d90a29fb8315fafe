#include "tidegate/telemetry/route_stats.hpp"

namespace tidegate::telemetry {

void StatusCounts::add(int status) {
  for (Entry& entry : common_.local()) {
    int held = entry.status.load(std::memory_order_relaxed);
    if (held == 0 && entry.status.compare_exchange_strong(held, status)) held = status;
    if (held == status) return entry.count.add();
  }
  const std::lock_guard lock(mutex_);
  ++others_[status];
}

std::map<int, std::uint64_t> StatusCounts::totals() const {
  const std::lock_guard lock(mutex_);
  std::map<int, std::uint64_t> all = others_;
  common_.for_each([&](const auto& entries) {
    for (const Entry& entry : entries) {
      if (const int status = entry.status) all[status] += entry.count.get();
    }
  });
  return all;
}

}  // namespace tidegate::telemetry
