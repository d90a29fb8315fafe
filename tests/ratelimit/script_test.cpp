#include <random>

#include <gmock/gmock.h>

#include "ratelimit/arrivals.hpp"
#include "ratelimit/script_runner.hpp"
#include "tidegate/ratelimit/local_store.hpp"

namespace tidegate::test {

namespace {

using ratelimit::Algorithm;

class LimitScript : public testing::TestWithParam<Algorithm>, protected ScriptRunner {};
INSTANTIATE_TEST_SUITE_P(Each, LimitScript, all_algorithms(), algorithm_name);

TEST_P(LimitScript, DecidesAsItsTwinDoes) {
  const std::string sha = load(scripts::decide(GetParam(), test_clock));
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    Arrivals arrivals(GetParam(), seed);
    ratelimit::LocalStore twin(GetParam(), arrivals.rule.per);
    const std::string key = std::to_string(seed);
    std::optional<std::pair<std::int64_t, Micros>> last_charge;
    for (int i = 0; i < 120; ++i) {
      const std::int64_t cost = arrivals.next();
      const ratelimit::Decision decision = twin.take({}, arrivals.rule, cost, arrivals.now, 1);
      ASSERT_EQ(
          scripts::decision_of(run(sha, key, scripts::take_arguments(arrivals.rule, cost), arrivals.now)),
          decision)
          << "seed " << seed << ", request " << i;
      if (decision.allowed && last_charge && arrivals.draw(5) == 0) {
        twin.refund({}, last_charge->first, last_charge->second);
        run(sha, key, scripts::refund_arguments(arrivals.rule, last_charge->first, last_charge->second),
            arrivals.now);
      }
      if (decision.allowed) last_charge = {cost, decision.at};
    }
  }
}

TEST_P(LimitScript, BooksOnceAndTakesBackWhatWasNeverAnswered) {
  const std::string decide = load(scripts::decide(GetParam(), test_clock));
  const std::string book = load(scripts::book(GetParam(), test_clock));
  const std::string read = load(scripts::read(GetParam(), test_clock));
  const ratelimit::Rule rule{GetParam(), 3600 * second, 100, 100};
  const auto in_epoch = [](std::int64_t epoch) { return scripts::Call{some_day, 7, epoch}; };
  const auto used = [&](bool resets = false) {
    return run(read, "key", scripts::read_arguments(rule, resets, {}), some_day).at(0);
  };

  // Three takes, of which one is answered. The gateway then admits five on its own.
  for (int i = 0; i < 3; ++i) run(decide, "key", scripts::take_arguments(rule, 1, in_epoch(1)), some_day);
  for (int i = 0; i < 2; ++i)
    run(book, "key", scripts::book_arguments(rule, {{5, 0, some_day}, 1, 1}, in_epoch(2)), some_day);
  EXPECT_EQ(used(), 6);
  EXPECT_TRUE(run(decide, "key", scripts::take_arguments(rule, 1, in_epoch(1)), some_day).empty());
  EXPECT_EQ(used(), 6);
  // A refund that never arrived.
  run(book, "key", scripts::book_arguments(rule, {{0, 0, some_day}, 3, -1}, in_epoch(4)), some_day);
  EXPECT_EQ(used(true), 5);
  EXPECT_EQ(used(), 0);
}

TEST_P(LimitScript, DropsTheReceiptsOfGatewaysThatHaveLongGone) {
  const std::string decide = load(scripts::decide(GetParam(), test_clock));
  const ratelimit::Rule rule{GetParam(), 3600 * second, 100, 100};
  for (std::int64_t day = 0; day < 20; ++day)
    run(decide, "key", scripts::take_arguments(rule, 1, {0, day, 1}), some_day + day * 86'400 * second);
  EXPECT_EQ(redis.command({"HGET", "key", "receipts"}).text, "19,18,17,16,15,14,13");
  EXPECT_TRUE(redis.command({"HGET", "key", "r12"}).is_null);
}

/// Three gateways that settle one key in turn, on the test's clock.
class LeasedKey : public LimitScript {
 protected:
  using Offered = std::function<int(std::size_t gateway, int millisecond)>;

  /// At 1,000 a second, for six seconds.
  std::pair<int, int> admitted_here_and_by_one_gateway(const Offered& offered) {
    return admitted_here_and_by_one_gateway(offered, {GetParam(), second, 1000, 1000}, 6000);
  }

  std::pair<int, int> admitted_here_and_by_one_gateway(const Offered& offered, const ratelimit::Rule& rule,
                                                       int milliseconds) {
    const std::string sha = load(scripts::settle(test_clock));
    redis.command({"DEL", "key"});
    std::array<ratelimit::Lease, 3> leases;
    ratelimit::Usage exact;
    std::pair<int, int> admitted;
    for (int tick = 0; tick < milliseconds; ++tick) {
      const Micros now = some_day + tick * Micros{1000};
      for (std::size_t gateway = 0; gateway < leases.size(); ++gateway) {
        ratelimit::Lease& lease = leases[gateway];
        for (int i = offered(gateway, tick); i > 0; --i, lease.queued = true) {
          admitted.first += lease.take(rule, 1, now, 3).allowed ? 1 : 0;
          admitted.second += exact.take(rule, 1, now).allowed ? 1 : 0;
        }
        if (tick % 100 != 17 + 31 * static_cast<int>(gateway) || !std::exchange(lease.queued, false))
          continue;
        const auto arguments = scripts::settle_arguments(rule, lease.report(rule, now, 100'000, 3),
                                                         {now, static_cast<std::int64_t>(gateway)}, 300'000);
        lease.settle(rule, scripts::grant_of(run(sha, "key", arguments, now)), now);
      }
    }
    return admitted;
  }

  static ratelimit::Rule ten_a_minute() { return {GetParam(), 60 * second, 10, 10}; }
};
INSTANTIATE_TEST_SUITE_P(Each, LeasedKey,
                         testing::Values(Algorithm::token_bucket, Algorithm::fixed_window,
                                         Algorithm::sliding_window),
                         algorithm_name);

TEST_P(LeasedKey, HoldsAnEvenFlood) {
  const auto [leased, exact] = admitted_here_and_by_one_gateway([](std::size_t, int) { return 3; });
  EXPECT_NEAR(leased, exact, exact * 0.05);
}

TEST_P(LeasedKey, GivesAllToTheOneGatewayThatIsFlooded) {
  const auto [leased, exact] =
      admitted_here_and_by_one_gateway([](std::size_t gateway, int) { return gateway == 1 ? 10 : 0; });
  EXPECT_NEAR(leased, exact, exact * 0.05);
}

TEST_P(LeasedKey, FollowsLoadThatMoves) {
  const auto [leased, exact] = admitted_here_and_by_one_gateway([](std::size_t gateway, int tick) {
    return static_cast<int>(gateway) == tick / 1370 % 3 && tick % 5 != 0 ? 1 : 0;
  });
  EXPECT_EQ(exact, 4800);
  EXPECT_GT(leased, exact * 0.99);
}

TEST_P(LeasedKey, GivesAQuietGatewayNoMoreThanAnEqualShare) {
  // Each reports one request, and is flooded before it or the others report again.
  const auto [leased, exact] = admitted_here_and_by_one_gateway(
      [](std::size_t gateway, int tick) {
        const int since_report = tick - 17 - 31 * static_cast<int>(gateway);
        return since_report == 0 ? 1 : since_report > 0 ? 10 : 0;
      },
      ten_a_minute(), 1000);
  EXPECT_EQ(exact, 10);
  EXPECT_THAT(leased, testing::AllOf(testing::Ge(10), testing::Le(18)));
}

TEST_P(LeasedKey, AdmitsAtMostTwiceTheLimitWhateverTheBursts) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto bursts = [&](std::size_t, int) { return random() % 60 != 0 ? 0 : random() % 3 != 0 ? 1 : 10; };
    ASSERT_LE(admitted_here_and_by_one_gateway(bursts, ten_a_minute(), 1000).first, 20) << "seed " << seed;
  }
}

}  // namespace

}  // namespace tidegate::test
