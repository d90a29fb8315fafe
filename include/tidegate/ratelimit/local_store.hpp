#pragma once

#include <memory>

#include "tidegate/ratelimit/key_table.hpp"
#include "tidegate/ratelimit/sliding_log.hpp"
#include "tidegate/ratelimit/usage.hpp"

namespace tidegate::ratelimit {

/// One limit's keys in this process, under any of the algorithms. For any thread.
class LocalStore {
 public:
  LocalStore(Algorithm algorithm, Micros per, const Calendar* calendar = nullptr);

  Decision take(Hash128 key, const Rule& rule, std::int64_t cost, Micros now, std::size_t max_keys);
  /// What `take` would say.
  Decision peek(Hash128 key, const Rule& rule, std::int64_t cost, Micros now);
  void refund(Hash128 key, std::int64_t cost, Micros charged_at);
  Reading read(Hash128 key, const Rule& rule, Micros now);
  void reset(Hash128 key, Micros now);
  /// Makes it as if the key had taken `level` at that time, and nothing else.
  void restore(Hash128 key, const Rule& rule, std::int64_t level, Micros at, std::size_t max_keys);
  void sweep(Micros now);
  std::size_t size() const { return logs_ ? logs_->size() : usages_->size(); }
  std::uint64_t evictions() const { return logs_ ? logs_->evictions() : usages_->evictions(); }

 private:
  auto with_table(const auto& use) { return logs_ ? use(*logs_) : use(*usages_); }

  std::unique_ptr<KeyTable<Usage>> usages_;
  std::unique_ptr<KeyTable<SlidingLog>> logs_;
};

}  // namespace tidegate::ratelimit
