#include "tidegate/resilience/latency_percentile.hpp"

#include <gtest/gtest.h>

namespace tidegate::test {
namespace {

TEST(LatencyPercentile, IsJustAboveNineteenInTwentyAndForgetsOldWindows) {
  resilience::LatencyPercentile percentile;
  Time now(1h);
  const auto observe = [&](int count, Duration latency) {
    for (int i = 0; i < count; ++i) percentile.observe(latency);
    return percentile.estimate(now += 1s).value_or(0s);
  };
  EXPECT_EQ(observe(39, 5ms), 0s);
  const Duration usual = observe(1, 500ms);
  EXPECT_GE(usual, 5ms);
  EXPECT_LE(usual, 5000us * 9 / 8);
  EXPECT_EQ(observe(199, 80ms), usual);
  EXPECT_GE(observe(1, 80ms), 80ms);
  EXPECT_LT(observe(200, 1ms), 2ms);
}

}  // namespace
}  // namespace tidegate::test
