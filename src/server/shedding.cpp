#include "tidegate/server/shedding.hpp"

#include <algorithm>

namespace tidegate::server {

std::optional<ShedCandidate> shed_candidate(const http::Footprint& footprint, Time now, bool is_critical) {
  if (footprint.awaits_upstream && footprint.bytes < Buffer::large_block && !is_critical) return std::nullopt;
  // A second's stall counts five times. Without that cap, every quiet WebSocket would go before a flood.
  const Duration stalled = std::clamp<Duration>(now - footprint.last_progress, 0s, 1s);
  return ShedCandidate{footprint.bytes * static_cast<std::uint64_t>((250ms + stalled) / 1ms),
                       footprint.bytes};
}

std::vector<std::uint64_t> shares_of_shedding(const std::vector<std::vector<ShedCandidate>>& by_worker,
                                              std::uint64_t excess, std::uint64_t spared) {
  std::vector<std::pair<ShedCandidate, std::size_t>> all;
  std::uint64_t left = 0;
  for (std::size_t worker = 0; worker < by_worker.size(); ++worker) {
    for (const ShedCandidate& candidate : by_worker[worker]) {
      all.emplace_back(candidate, worker);
      left += candidate.bytes;
    }
  }
  std::ranges::sort(all, std::greater(), [](const auto& entry) { return entry.first.score; });
  std::vector<std::uint64_t> shares(by_worker.size());
  std::uint64_t freed = 0;
  for (const auto& [candidate, worker] : all) {
    if (freed >= excess || left - freed <= spared) break;
    shares[worker] += candidate.bytes;
    freed += candidate.bytes;
  }
  return shares;
}

}  // namespace tidegate::server
