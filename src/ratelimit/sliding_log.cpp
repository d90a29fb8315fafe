#include "tidegate/ratelimit/sliding_log.hpp"

#include <algorithm>

namespace tidegate::ratelimit {

void SlidingLog::advance(const Rule& rule, Micros now) {
  while (first_ < entries_.size() && entries_[first_].at + rule.per <= now) used_ -= entries_[first_++].cost;
  if (first_ * 2 <= entries_.size()) return;
  entries_.erase(entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(first_));
  first_ = 0;
}

Decision SlidingLog::evaluate(const Rule& rule, std::int64_t cost, Micros now) const {
  std::size_t first = first_;
  std::int64_t room = rule.limit - used_;
  while (first < entries_.size() && entries_[first].at + rule.per <= now) room += entries_[first++].cost;
  if (room < cost) {
    for (std::int64_t freed = entries_[first].cost; room + freed < cost;) freed += entries_[++first].cost;
    return {false, std::max<std::int64_t>(room, 0), entries_[first].at + rule.per - now};
  }
  if (first == entries_.size()) return {true, room - cost, rule.per, 0, now};
  return {true, room - cost, entries_[first].at + rule.per - now, 0, std::max(now, entries_.back().at)};
}

Decision SlidingLog::take(const Rule& rule, std::int64_t cost, Micros now) {
  advance(rule, now);
  const Decision decision = evaluate(rule, cost, now);
  if (!decision.allowed) return decision;
  entries_.push_back({decision.at, cost});
  used_ += cost;
  return decision;
}

void SlidingLog::save(std::vector<std::int64_t>& words) const {
  for (const Entry& entry : std::span(entries_).subspan(first_))
    words.insert(words.end(), {entry.at, entry.cost});
}

SlidingLog SlidingLog::load(std::span<const std::int64_t> words) {
  SlidingLog log;
  for (; words.size() >= 2; words = words.subspan(2)) {
    log.entries_.push_back({words[0], std::min(words[1], max_limit)});
    log.used_ += log.entries_.back().cost;
  }
  return log;
}

void SlidingLog::refund(const Rule& /*rule*/, std::int64_t cost, Micros charged_at) {
  for (std::size_t i = entries_.size(); i > first_ && entries_[i - 1].at >= charged_at; --i) {
    if (entries_[i - 1].at != charged_at || entries_[i - 1].cost != cost) continue;
    entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(i - 1));
    used_ -= cost;
    return;
  }
}

}  // namespace tidegate::ratelimit
