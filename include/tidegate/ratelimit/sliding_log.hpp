#pragma once

#include <span>
#include <vector>

#include "tidegate/ratelimit/rule.hpp"

namespace tidegate::ratelimit {

/// When one key's requests of the last `per` came. sliding_log.lua implements the same in Redis.
class SlidingLog {
 public:
  Decision take(const Rule& rule, std::int64_t cost, Micros now);
  /// What `take` would say.
  Decision evaluate(const Rule& rule, std::int64_t cost, Micros now) const;
  void refund(const Rule& rule, std::int64_t cost, Micros charged_at);
  void advance(const Rule& rule, Micros now);
  std::int64_t level(const Rule& /*rule*/, Micros /*now*/) const { return used_; }
  Reading read(const Rule& rule, Micros now) const {
    return {used_, 0, used_ > 0 ? entries_[first_].at + rule.per : now};
  }
  void reset(const Rule& /*rule*/) { *this = {}; }
  static bool has_history(const Rule& /*rule*/) { return false; }
  /// Appends the time and the cost of each request.
  void save(std::vector<std::int64_t>& words) const;
  static SlidingLog load(std::span<const std::int64_t> words);

 private:
  struct Entry {
    Micros at;
    std::int64_t cost;
  };

  std::vector<Entry> entries_;
  /// Entries before it have expired.
  std::size_t first_ = 0;
  std::int64_t used_ = 0;
};

}  // namespace tidegate::ratelimit
