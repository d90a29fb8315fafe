#include "ratelimit/arrivals.hpp"
#include "tidegate/ratelimit/local_store.hpp"

namespace tidegate::test {

namespace {

using ratelimit::Algorithm;
using ratelimit::Decision;
using ratelimit::Rule;

constexpr Hash128 key{1, 2};

/// Decides from the whole history, as the definitions have it.
class Reference {
 public:
  explicit Reference(const Rule& rule) : rule_(rule) {}

  bool admit(std::int64_t cost, Micros now) {
    const bool allowed = fits(cost, now);
    if (allowed) admitted_.emplace_back(now, cost);
    return allowed;
  }

  /// In tokens times `per`: the most by which any span that ends now has outrun the rate.
  __int128 backlog(Micros now) const {
    __int128 most = 0;
    for (const auto& [since, cost] : admitted_)
      most = std::max(most, sum(since, now + 1) * rule_.per - __int128{now - since} * rule_.limit);
    return most;
  }

 private:
  __int128 sum(Micros from, Micros until) const {
    __int128 total = 0;
    for (const auto& [at, cost] : admitted_) total += at >= from && at < until ? cost : 0;
    return total;
  }

  bool fits(std::int64_t cost, Micros now) const {
    const Micros per = rule_.per;
    const Micros window = now / per * per;
    switch (rule_.algorithm) {
      case Algorithm::token_bucket:
        return backlog(now) <= __int128{rule_.burst - cost} * per;
      case Algorithm::leaky_bucket:
        return backlog(now) <= __int128{rule_.burst} * per;
      case Algorithm::fixed_window:
        return sum(window, now + 1) + cost <= rule_.limit;
      case Algorithm::sliding_log:
        return sum(now - per + 1, now + 1) + cost <= rule_.limit;
      case Algorithm::sliding_window:
        break;
    }
    return (sum(window, now + 1) + cost) * per + sum(window - per, window) * (window + per - now) <=
           __int128{rule_.limit} * per;
  }

  Rule rule_;
  std::vector<std::pair<Micros, std::int64_t>> admitted_;
};

using LimitAlgorithm = testing::TestWithParam<Algorithm>;
INSTANTIATE_TEST_SUITE_P(Each, LimitAlgorithm, all_algorithms(), algorithm_name);

TEST_P(LimitAlgorithm, AgreesWithItsDefinition) {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    Arrivals arrivals(GetParam(), seed);
    ratelimit::LocalStore store(GetParam(), arrivals.rule.per);
    Reference reference(arrivals.rule);
    for (int i = 0; i < 150; ++i) {
      const std::int64_t cost = arrivals.next();
      const __int128 ahead = GetParam() == Algorithm::leaky_bucket ? reference.backlog(arrivals.now) : 0;
      const Decision decision = store.take(key, arrivals.rule, cost, arrivals.now, 10);
      ASSERT_EQ(decision.allowed, reference.admit(cost, arrivals.now))
          << "seed " << seed << ", request " << i;
      const auto turn = static_cast<Micros>((ahead + arrivals.rule.limit - 1) / arrivals.rule.limit);
      ASSERT_EQ(decision.delay, decision.allowed ? turn : 0) << "seed " << seed << ", request " << i;
    }
  }
}

TEST_P(LimitAlgorithm, TellsTheVeryMomentAtWhichARefusedRequestPasses) {
  int refusals = 0;
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    Arrivals arrivals(GetParam(), seed);
    ratelimit::LocalStore store(GetParam(), arrivals.rule.per);
    for (int i = 0; i < 150; ++i) {
      const std::int64_t cost = arrivals.next();
      const Decision decision = store.take(key, arrivals.rule, cost, arrivals.now, 10);
      if (decision.allowed) continue;
      ++refusals;
      ASSERT_FALSE(store.peek(key, arrivals.rule, cost, arrivals.now + decision.reset - 1).allowed) << seed;
      ASSERT_TRUE(store.peek(key, arrivals.rule, cost, arrivals.now + decision.reset).allowed) << seed;
    }
  }
  EXPECT_GT(refusals, 100);
}

TEST_P(LimitAlgorithm, ARefundedRequestLeavesNoTrace) {
  Arrivals arrivals(GetParam(), 1);
  ratelimit::LocalStore refunding(GetParam(), arrivals.rule.per);
  ratelimit::LocalStore plain(GetParam(), arrivals.rule.per);
  for (int i = 0; i < 300; ++i) {
    const std::int64_t cost = arrivals.next();
    if (const Decision extra = refunding.take(key, arrivals.rule, 2, arrivals.now, 10); extra.allowed)
      refunding.refund(key, 2, extra.at);
    ASSERT_EQ(refunding.take(key, arrivals.rule, cost, arrivals.now, 10),
              plain.take(key, arrivals.rule, cost, arrivals.now, 10));
  }
}

TEST_P(LimitAlgorithm, GivesNothingForTimeThatRunsBackwards) {
  const Rule rule{GetParam(), 60 * second, 1, GetParam() == Algorithm::leaky_bucket ? 0 : 1};
  ratelimit::LocalStore store(GetParam(), rule.per);
  EXPECT_TRUE(store.take(key, rule, 1, some_day, 10).allowed);
  EXPECT_FALSE(store.take(key, rule, 1, some_day - 600 * second, 10).allowed);
  EXPECT_FALSE(store.take(key, rule, 1, some_day + second, 10).allowed);
}

TEST(TokenBucket, ALoweredLimitDoesNotLockAClientOutForAges) {
  ratelimit::Usage usage;
  usage.take({Algorithm::token_bucket, 60 * second, 1'000'000, 1'000'000}, 500'000, some_day);
  EXPECT_EQ(usage.take({Algorithm::token_bucket, 60 * second, 10, 10}, 1, some_day).reset, 6 * second);
}

}  // namespace

}  // namespace tidegate::test
