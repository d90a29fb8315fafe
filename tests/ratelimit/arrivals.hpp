#pragma once

#include <gtest/gtest.h>

#include "tidegate/base/random.hpp"
#include "tidegate/ratelimit/rule.hpp"

namespace tidegate::test {

inline constexpr Micros second = 1'000'000;
inline constexpr Micros some_day = 1'800'000'000 * second;

inline auto all_algorithms() {
  using enum ratelimit::Algorithm;
  return testing::Values(token_bucket, leaky_bucket, fixed_window, sliding_log, sliding_window);
}

inline std::string algorithm_name(const testing::TestParamInfo<ratelimit::Algorithm>& info) {
  return std::string(ratelimit::algorithm_names[static_cast<std::size_t>(info.param)]);
}

/// A random rule, and requests that come in bursts, near its rate and after pauses.
class Arrivals {
 public:
  Arrivals(ratelimit::Algorithm algorithm, std::uint64_t seed) : random_(seed) {
    // Every fourth rule is so large that its products do not fit a double.
    const bool huge = seed % 4 == 3 && algorithm != ratelimit::Algorithm::sliding_log;
    unit_ = huge ? 49'999'991 : 1;
    rule = {algorithm, huge ? 365 * 86'400 * second - draw(1000) : 10 * second + draw(60 * second),
            (3 + draw(17)) * unit_, (3 + draw(17)) * unit_};
    now += draw(rule.per);
  }

  /// Moves the time on, and gives the next request's cost.
  std::int64_t next() {
    const std::int64_t kind = draw(40);
    now += kind < 20 ? 0 : kind < 39 ? draw(2 * rule.per / (rule.limit / unit_)) : draw(3 * rule.per);
    return (1 + draw(3)) * unit_ - draw(unit_);
  }

  std::int64_t draw(std::int64_t bound) {
    return static_cast<std::int64_t>(random_.below(static_cast<std::size_t>(bound)));
  }

  ratelimit::Rule rule;
  Micros now = some_day;

 private:
  Random random_;
  std::int64_t unit_;
};

}  // namespace tidegate::test
