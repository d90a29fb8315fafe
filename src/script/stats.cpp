#include "tidegate/script/stats.hpp"

namespace tidegate::script {

Duration Stats::cpu() const {
  std::uint64_t nanos = 0;
  cpu_nanos_.for_each([&](const metrics::Cell& cell) { nanos += cell.get(); });
  return Duration(nanos);
}

void Stats::add_fault(FaultKind kind, std::string_view message) {
  faults.add(kind);
  const std::lock_guard lock(mutex_);
  last_fault_ = {std::string(message), wall_clock()};
}

Stats::LastFault Stats::last_fault() const {
  const std::lock_guard lock(mutex_);
  return last_fault_;
}

void Stats::count(std::string_view name, std::uint64_t amount) {
  const std::lock_guard lock(mutex_);
  auto found = counts_.find(name);
  if (found == counts_.end()) found = counts_.emplace(counts_.size() < max_counts ? name : "other", 0).first;
  found->second += amount;
}

std::map<std::string, std::uint64_t, std::less<>> Stats::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

}  // namespace tidegate::script
