#include "tidegate/balance/balancer.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "tidegate/base/yield.hpp"

namespace tidegate::balance {

// A peak of 100 ms decays to 1 ms in nine seconds.
double PeakLatency::kept_share(Time now) const {
  constexpr double time_constant = 2;
  const double age =
      std::max(0.0, to_seconds(now - observed_.load(std::memory_order_relaxed))) / time_constant;
  // A busy endpoint was seen a moment ago, and then the first term is as good.
  return age < 0.01 ? 1 - age : std::exp(-age);
}

// Threads that race here lose a sample, which is cheaper than a lock.
void PeakLatency::observe(Duration latency, Time now) {
  const double sample = to_seconds(latency);
  // Each sample counts for at least this much, or one hiccup would mark a busy endpoint for seconds.
  constexpr double min_weight = 0.05;
  const double kept = std::min(kept_share(now), 1 - min_weight);
  seconds_.store(std::max(sample, seconds_.load(std::memory_order_relaxed) * kept + sample * (1 - kept)),
                 std::memory_order_relaxed);
  observed_.store(now, std::memory_order_relaxed);
}

double PeakLatency::seconds(Time now) const {
  return seconds_.load(std::memory_order_relaxed) * kept_share(now);
}

bool PickContext::avoids(const Member& member) const {
  return std::ranges::find(avoid, &member) != avoid.end();
}

bool PickContext::is_warm(const Member& member) const {
  if (!member.is_warming(now, slow_start)) return true;
  const Time since = member.warming_since.load(std::memory_order_relaxed);
  constexpr double first_share = 0.1;
  const double share = std::max(first_share, to_seconds(now - since) / to_seconds(slow_start));
  // A key always draws the same number, so it moves once.
  return Random(hash != 0 ? hash : random.next()).percent(100 * share);
}

Member* Balancer::pick(const PickContext& context) const {
  if (Member* member = try_pick(context)) return member;
  const std::size_t start =
      scale_to(context.hash != 0 ? context.hash : context.random.next(), members_.size());
  for (std::size_t i = 0; i < members_.size(); ++i) {
    Member* member = members_[(start + i) % members_.size()].member;
    if (context.accepts(*member)) return member;
  }
  return nullptr;
}

std::vector<Weighted> sorted_by_id(std::vector<Weighted> members) {
  PeriodicYield yield(16384);
  std::ranges::sort(members, [&](const Weighted& a, const Weighted& b) {
    yield.step();
    return a.member->id < b.member->id;
  });
  return members;
}

std::vector<std::uint32_t> weighted_schedule(std::span<const Weighted> members) {
  std::uint64_t divisor = 0;
  std::uint64_t sum = 0;
  for (const Weighted& entry : members) {
    divisor = std::gcd(divisor, entry.weight);
    sum += entry.weight;
  }
  // Members of one weight simply take turns, so each step compares weights and not members.
  struct Group {
    std::int64_t weight = 0;
    std::int64_t credit = 0;
    std::vector<std::uint32_t> members;
    std::size_t next = 0;
  };
  std::map<std::uint64_t, std::size_t> group_of;
  std::vector<Group> groups;
  std::int64_t turns = 0;
  for (std::uint32_t i = 0; i < members.size(); ++i) {
    const std::uint64_t weight = sum <= max_schedule * divisor
                                     ? members[i].weight / divisor
                                     : std::max<std::uint64_t>(1, members[i].weight * max_schedule / sum);
    const auto [place, is_new] = group_of.emplace(weight, groups.size());
    if (is_new) groups.push_back({static_cast<std::int64_t>(weight)});
    groups[place->second].members.push_back(i);
    turns += static_cast<std::int64_t>(weight);
  }
  std::vector<std::uint32_t> schedule(turns);
  for (std::uint32_t& turn : schedule) {
    for (Group& group : groups) group.credit += group.weight;
    Group& best = *std::ranges::max_element(groups, {}, &Group::credit);
    turn = best.members[best.next];
    best.next = (best.next + 1) % best.members.size();
    if (best.next == 0) best.credit -= turns;
  }
  return schedule;
}

}  // namespace tidegate::balance
