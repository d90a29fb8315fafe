#include "tidegate/ratelimit/concurrency_limit.hpp"

namespace tidegate::ratelimit {

bool InFlight::try_acquire(Hash128 key, std::int64_t limit) {
  const std::uint64_t id = id_of(key);
  Shard& shard = shard_of(id);
  const std::lock_guard lock(shard.lock);
  std::int64_t& count = shard.counts[id];
  const bool has_room = count < limit;
  if (has_room) ++count;
  outcomes.add(has_room ? Outcome::allowed : Outcome::limited);
  return has_room;
}

void InFlight::release(Hash128 key) {
  const std::uint64_t id = id_of(key);
  Shard& shard = shard_of(id);
  const std::lock_guard lock(shard.lock);
  const auto found = shard.counts.find(id);
  if (--found->second == 0) shard.counts.erase(found);
}

std::int64_t InFlight::count_of(Hash128 key) {
  const std::uint64_t id = id_of(key);
  Shard& shard = shard_of(id);
  const std::lock_guard lock(shard.lock);
  const auto found = shard.counts.find(id);
  return found != shard.counts.end() ? found->second : 0;
}

InFlight::Totals InFlight::totals() {
  Totals totals;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.lock);
    totals.keys += shard.counts.size();
    for (const auto& each : shard.counts) totals.requests += each.second;
  }
  return totals;
}

}  // namespace tidegate::ratelimit
