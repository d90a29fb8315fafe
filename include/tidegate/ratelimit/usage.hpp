#pragma once

#include <span>
#include <vector>

#include "tidegate/ratelimit/rule.hpp"

namespace tidegate::ratelimit {

/// What one key has used, under any algorithm but the sliding log. usage.lua implements the same in Redis.
struct Usage {
  Decision take(const Rule& rule, std::int64_t cost, Micros now);
  void refund(const Rule& rule, std::int64_t cost, Micros charged_at);
  /// Lets time pass. Time that runs backwards stands still.
  void advance(const Rule& rule, Micros now);

  // These are for a usage that has been advanced to `now`.
  /// How much of the capacity is taken.
  std::int64_t level(const Rule& rule, Micros now) const;
  /// How long until the level has fallen to `target`.
  Micros time_to(const Rule& rule, std::int64_t target, Micros now) const;
  Micros time_to_renewal(const Rule& rule, Micros now) const;
  /// The reset time to report to a client that was just admitted.
  Micros time_to_reset(const Rule& rule, std::int64_t cost, Micros now) const;
  Reading read(const Rule& rule, Micros now) const;
  /// What a calendar's last window used stays, since it may not have been billed yet.
  void reset(const Rule& rule);
  bool has_history(const Rule& rule) const { return rule.calendar != nullptr && part > 0; }

  void save(std::vector<std::int64_t>& words) const { words.insert(words.end(), {used, part, at}); }
  static Usage load(std::span<const std::int64_t> words) {
    return words.size() >= 3 ? Usage{words[0], words[1], words[2]} : Usage{};
  }

  /// A bucket's missing tokens, or the count of this window.
  std::int64_t used = 0;
  /// The progress towards a bucket's next token, out of `per`; or the count of the window before.
  std::int64_t part = 0;
  /// When a bucket was last advanced, or when the window began.
  Micros at = 0;
};

}  // namespace tidegate::ratelimit
