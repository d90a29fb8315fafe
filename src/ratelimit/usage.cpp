#include "tidegate/ratelimit/usage.hpp"

#include <algorithm>

namespace tidegate::ratelimit {

namespace {

using Wide = __uint128_t;

Wide times(std::int64_t a, std::int64_t b) {
  return static_cast<Wide>(a) * static_cast<Wide>(b);
}

std::int64_t divided(Wide amount, std::int64_t by) {
  // Most amounts are small, and on many CPUs a narrow division is several times quicker.
  if ((amount | static_cast<Wide>(by)) <= UINT32_MAX)
    return static_cast<std::uint32_t>(amount) / static_cast<std::uint32_t>(by);
  return static_cast<std::int64_t>(std::min<Wide>(amount / static_cast<Wide>(by), longest_wait));
}

std::int64_t divided_up(Wide amount, std::int64_t by) {
  return divided(amount + static_cast<Wide>(by - 1), by);
}

}  // namespace

void Usage::advance(const Rule& rule, Micros now) {
  if (now <= at) return;
  if (rule.is_bucket()) {
    const Wide progress = times(now - at, rule.limit) + static_cast<Wide>(part);
    at = now;
    if (progress >= times(used, rule.per)) {
      used = part = 0;
      return;
    }
    const std::int64_t tokens = divided(progress, rule.per);
    used -= tokens;
    part = static_cast<std::int64_t>(progress - times(tokens, rule.per));
  } else if (rule.calendar != nullptr ? rule.window_start(now) > at : now - at >= rule.per) {
    const Micros start = rule.window_start(now);
    part = used > 0 && rule.keeps_previous() && rule.window_before(start) == at ? used : 0;
    used = 0;
    at = start;
  }
}

std::int64_t Usage::level(const Rule& rule, Micros now) const {
  if (rule.algorithm != Algorithm::sliding_window) return used;
  return used + divided_up(times(part, at + rule.per - std::max(now, at)), rule.per);
}

Micros Usage::time_to(const Rule& rule, std::int64_t target, Micros now) const {
  if (level(rule, now) <= target) return 0;
  if (rule.is_bucket())
    return divided_up(times(used - target, rule.per) - static_cast<Wide>(part), rule.limit);
  const Micros rest = time_to_renewal(rule, now);
  if (rule.algorithm == Algorithm::fixed_window) return rest;
  if (used <= target) return rest - divided(times(target - used, rule.per), part);
  return rest + rule.per - divided(times(target, rule.per), used);
}

Micros Usage::time_to_renewal(const Rule& rule, Micros now) const {
  return rule.is_bucket() ? time_to(rule, 0, now) : rule.window_end(at) - now;
}

Micros Usage::time_to_reset(const Rule& rule, std::int64_t cost, Micros now) const {
  // A full sliding window has room again before or after its end, and seldom at it.
  const bool full = rule.algorithm == Algorithm::sliding_window && level(rule, now) + cost > rule.limit;
  return full ? time_to(rule, rule.limit - cost, now) : time_to_renewal(rule, now);
}

Decision Usage::take(const Rule& rule, std::int64_t cost, Micros now) {
  const bool leaky = rule.algorithm == Algorithm::leaky_bucket;
  // The request that is leaving a leaky bucket is not one of those that wait.
  const std::int64_t capacity = rule.capacity() + (leaky ? cost : 0);
  // After a limit is lowered, what was used under the old one must not lock a client out for ages.
  if (rule.is_bucket()) used = std::min(used, leaky ? capacity + rule.burst : capacity);
  advance(rule, now);
  const std::int64_t room = capacity - level(rule, now);
  if (room < cost)
    return {false, std::max<std::int64_t>(room, 0), time_to(rule, capacity - cost, now), 0, at};
  const Micros delay = leaky ? time_to(rule, 0, now) : 0;
  used += cost;
  return {true, room - cost, time_to_reset(rule, cost, now), delay, at};
}

void Usage::refund(const Rule& rule, std::int64_t cost, Micros charged_at) {
  if (rule.is_bucket() || charged_at == at) {
    used -= std::min(used, cost);
    if (rule.is_bucket() && used == 0) part = 0;
  } else if (charged_at == rule.window_before(at)) {
    part -= std::min(part, cost);
  }
}

Reading Usage::read(const Rule& rule, Micros now) const {
  return {level(rule, now), part, now + time_to_renewal(rule, now)};
}

void Usage::reset(const Rule& rule) {
  used = 0;
  if (rule.calendar == nullptr) part = 0;
}

}  // namespace tidegate::ratelimit
