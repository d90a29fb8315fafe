#include "ratelimit/arrivals.hpp"
#include "support/redis_server.hpp"
#include "tidegate/ratelimit/local_store.hpp"
#include "tidegate/ratelimit/scripts.hpp"

namespace tidegate::test {

namespace {

namespace scripts = ratelimit::scripts;
using ratelimit::Algorithm;

constexpr std::string_view test_clock = "local now = tonumber(table.remove(ARGV))\n";

class LimitScript : public testing::TestWithParam<Algorithm> {
 protected:
  std::string load(const std::string& script) { return redis.command({"SCRIPT", "LOAD", script}).text; }

  scripts::Numbers run(const std::string& sha, const std::string& key, scripts::Numbers arguments,
                       Micros now) {
    std::vector<std::string> command{"EVALSHA", sha, "1", key};
    arguments.push_back(now);
    for (const std::int64_t argument : arguments) command.push_back(std::to_string(argument));
    const RedisReply reply = redis.command(command);
    if (reply.is_error) throw std::runtime_error(reply.text);
    // Redis's own clock, which expires keys, is not the test's.
    EXPECT_NE(redis.command({"PTTL", key}).integer(), -1);
    redis.command({"PEXPIRE", key, "600000"});
    scripts::Numbers numbers;
    for (const RedisReply& item : reply.items) numbers.push_back(item.integer());
    return numbers;
  }

  RedisServer redis;
};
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

/// Three gateways that settle one key in turn, on the test's clock.
class LeasedKey : public LimitScript {
 protected:
  /// `offered(gateway, millisecond)` requests come each millisecond for six seconds.
  std::pair<int, int> admitted_here_and_by_one_gateway(const std::function<int(std::size_t, int)>& offered) {
    const std::string sha = load(scripts::settle(test_clock));
    const ratelimit::Rule rule{GetParam(), second, 1000, 1000};
    std::array<ratelimit::Lease, 3> leases;
    ratelimit::Usage exact;
    std::pair<int, int> admitted;
    for (int tick = 0; tick < 6000; ++tick) {
      const Micros now = some_day + tick * Micros{1000};
      for (std::size_t gateway = 0; gateway < leases.size(); ++gateway) {
        ratelimit::Lease& lease = leases[gateway];
        for (int i = offered(gateway, tick); i > 0; --i, lease.queued = true) {
          admitted.first += lease.take(rule, 1, now, 3).allowed ? 1 : 0;
          admitted.second += exact.take(rule, 1, now).allowed ? 1 : 0;
        }
        if (tick % 100 != 17 + 31 * static_cast<int>(gateway) || !std::exchange(lease.queued, false))
          continue;
        const auto arguments = scripts::settle_arguments(rule, lease.report(rule, now, 100'000),
                                                         static_cast<std::int64_t>(gateway), 300'000);
        lease.settle(rule, scripts::grant_of(run(sha, "key", arguments, now)), now);
      }
    }
    return admitted;
  }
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

}  // namespace

}  // namespace tidegate::test
