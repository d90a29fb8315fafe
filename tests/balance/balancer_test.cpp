#include "tidegate/balance/balancer.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

namespace tidegate::balance {
namespace {

using Weights = std::vector<std::uint32_t>;
using Shares = std::vector<double>;
/// The member that each key goes to.
using Mapping = std::vector<int>;

/// Members, numbered from 0, and a balancer over some of them. Each pick has a new key.
class Fleet {
 public:
  Fleet(std::string_view kind, const Weights& weights, const HashOptions& hash_options = {}, int port = 80)
      : kind_(kind), tuning_(hash_options) {
    for (const std::uint32_t weight : weights) {
      listed.push_back({&members.emplace_back(), weight});
      members.back()
          .id.append("10.0.0.")
          .append(std::to_string(members.size()))
          .append(":")
          .append(std::to_string(port));
    }
    rebuild();
  }

  void rebuild() {
    for (const Kind& kind : kinds()) {
      if (kind.name != kind_) continue;
      balancer = kind.make(listed, tuning_);
      hashes_ = kind.hashes;
      return;
    }
    throw std::invalid_argument("no such balancer");
  }

  /// As a running upstream does.
  void follow_change() {
    std::unique_ptr<Balancer> next = balancer->with_members(listed);
    next ? void(balancer = std::move(next)) : rebuild();
  }

  void join(std::uint32_t weight) {
    listed.push_back({&members.emplace_back(), weight});
    members.back().id = "10.1.0.1:" + std::to_string(members.size());
    follow_change();
  }

  /// -1 for none.
  int pick() {
    context.hash = hashes_ ? mix(++key_) : 0;
    return number_of(balancer->pick(context));
  }

  int number_of(const Member* member) const {
    int number = 0;
    for (const Member& each : members) {
      if (&each == member) return number;
      ++number;
    }
    return -1;
  }

  /// Starts from the first key again.
  Mapping mapping(int keys = 20'000) {
    key_ = 0;
    Mapping owners(keys);
    for (int& owner : owners) owner = pick();
    return owners;
  }

  Shares shares(int keys = 20'000) {
    Shares result(members.size());
    for (const int owner : mapping(keys)) result.at(owner) += 1.0 / keys;
    return result;
  }

  std::deque<Member> members;
  std::vector<Weighted> listed;
  std::unique_ptr<Balancer> balancer;
  Random random{1};
  PickContext context{.random = random, .now = Time(1h)};

 private:
  std::string_view kind_;
  HashOptions tuning_;
  bool hashes_ = false;
  std::uint64_t key_ = 0;
};

struct Movement {
  /// The share of all keys that moved.
  double share = 0;
  /// The share that moved neither from nor to the member that changed.
  double bystanders = 0;
};

Movement movement(const Mapping& before, const Mapping& after, int changed) {
  const double one = 1 / static_cast<double>(before.size());
  Movement moved;
  for (std::size_t key = 0; key < before.size(); ++key) {
    if (before[key] == after[key]) continue;
    moved.share += one;
    if (before[key] != changed && after[key] != changed) moved.bystanders += one;
  }
  return moved;
}

std::vector<std::string> kind_names(bool only_hashing) {
  std::vector<std::string> names;
  for (const Kind& kind : kinds()) {
    if (kind.hashes || !only_hashing) names.emplace_back(kind.name);
  }
  return names;
}

std::string name_of(const testing::TestParamInfo<std::string>& info) {
  return info.param;
}

using AnyBalancer = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Each, AnyBalancer, testing::ValuesIn(kind_names(false)), name_of);

TEST_P(AnyBalancer, HonoursWeights) {
  const Shares shares = Fleet(GetParam(), {1, 3, 6}).shares();
  EXPECT_NEAR(shares[0], 0.1, 0.02);
  EXPECT_NEAR(shares[1], 0.3, 0.02);
  EXPECT_NEAR(shares[2], 0.6, 0.02);
}

TEST_P(AnyBalancer, GivesTheShareOfAMemberThatIsOutToTheRestByWeight) {
  Fleet fleet(GetParam(), {1, 3, 6});
  fleet.members[2].availability = Availability::out;
  const Shares shares = fleet.shares();
  EXPECT_NEAR(shares[0], 0.25, 0.04);
  EXPECT_EQ(shares[2], 0);
}

TEST_P(AnyBalancer, FindsTheLastUsableMemberHoweverLight) {
  Fleet fleet(GetParam(), {10'000, 1, 10'000}, {.virtual_nodes = 1});
  fleet.members[0].availability = fleet.members[2].availability = Availability::ejected;
  EXPECT_EQ(fleet.mapping(100), Mapping(100, 1));
}

TEST_P(AnyBalancer, PicksNobodyBelowTheStandingAskedFor) {
  Fleet fleet(GetParam(), {1});
  EXPECT_EQ(fleet.pick(), 0);
  fleet.members[0].availability = Availability::ejected;
  EXPECT_EQ(fleet.pick(), -1);
  fleet.context.availability = Availability::ejected;
  EXPECT_EQ(fleet.pick(), 0);
}

TEST_P(AnyBalancer, AvoidsWhatTheRequestHasTried) {
  Fleet fleet(GetParam(), {5, 1, 5});
  std::vector<const Member*> tried{&fleet.members[0], &fleet.members[2]};
  fleet.context.avoid = tried;
  EXPECT_EQ(fleet.mapping(100), Mapping(100, 1));

  tried.push_back(&fleet.members[1]);
  fleet.context.avoid = tried;
  EXPECT_EQ(fleet.pick(), -1);
}

TEST_P(AnyBalancer, RaisesAWarmingMemberToItsShare) {
  Fleet fleet(GetParam(), {1, 1});
  fleet.context.slow_start = 10s;
  fleet.members[1].warming_since = fleet.context.now;
  EXPECT_NEAR(fleet.shares()[1], 0.07, 0.04);
  fleet.context.now += 5s;
  EXPECT_NEAR(fleet.shares()[1], 0.29, 0.07);
  fleet.context.now += 5s;
  EXPECT_NEAR(fleet.shares()[1], 0.5, 0.03);
}

TEST_P(AnyBalancer, SparesAWarmingMemberThoughItIsTheIdlest) {
  Fleet fleet(GetParam(), {1, 1});
  fleet.context.slow_start = 10s;
  fleet.members[0].in_flight = 5;
  fleet.members[1].warming_since = fleet.context.now;
  EXPECT_LT(fleet.shares()[1], 0.25);
}

TEST(SmoothRotation, SpreadsAHeavyMembersTurns) {
  EXPECT_EQ(Fleet("round_robin", {1, 1, 1}).mapping(6), (Mapping{0, 1, 2, 0, 1, 2}));
  EXPECT_EQ(Fleet("round_robin", {50, 10, 10}).mapping(7), (Mapping{0, 0, 1, 0, 2, 0, 0}));
}

TEST(SmoothRotation, IsExactOverARoundAndCloseThroughout) {
  Random random(7);
  for (int round = 0; round < 200; ++round) {
    Weights weights(2 + random.below(8));
    std::uint32_t total = 0;
    for (std::uint32_t& weight : weights) total += weight = 1 + static_cast<std::uint32_t>(random.below(9));
    Fleet fleet("round_robin", weights);
    Weights picks(weights.size());
    for (std::uint32_t turn = 1; turn <= total; ++turn) {
      const int member = fleet.pick();
      ASSERT_NEAR(++picks.at(member), 1.0 * turn * weights[member] / total, 2);
    }
    ASSERT_EQ(picks, weights);
  }
}

TEST(SmoothRotation, IsOneForAllThreads) {
  Fleet fleet("round_robin", {1, 2});
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        Random random(1);
        for (int i = 0; i < 3001; ++i) ++fleet.balancer->pick({.random = random})->in_flight;
      });
    }
  }
  EXPECT_EQ(fleet.members[0].in_flight, 4001U);
}

TEST(SmoothRotation, IsNotShiftedByARetry) {
  Fleet fleet("round_robin", {1, 1, 1});
  ASSERT_EQ(fleet.pick(), 0);
  const std::vector<const Member*> tried{&fleet.members[0]};
  fleet.balancer->pick({.random = fleet.random, .avoid = tried});
  EXPECT_EQ(fleet.pick(), 1);
}

TEST(SmoothRotation, ScalesHugeWeightsAndDropsNobody) {
  const Fleet fleet("random", {1'000'000, 999'999, 1});
  const auto schedule = weighted_schedule(fleet.listed);
  EXPECT_LE(schedule.size(), max_schedule + fleet.listed.size());
  EXPECT_EQ(std::count(schedule.begin(), schedule.end(), 2), 1);
}

using HashingBalancer = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Each, HashingBalancer, testing::ValuesIn(kind_names(true)), name_of);

TEST_P(HashingBalancer, DependsOnNeitherListOrderNorChance) {
  Fleet fleet(GetParam(), {1, 2, 3, 1, 2});
  fleet.members[1].availability = Availability::out;
  const Mapping before = fleet.mapping();
  std::reverse(fleet.listed.begin(), fleet.listed.end());
  fleet.rebuild();
  fleet.random = Random(2);
  EXPECT_TRUE(fleet.mapping() == before);
}

TEST_P(HashingBalancer, MovesOnlyTheKeysOfAMemberThatFails) {
  Fleet fleet(GetParam(), Weights(5, 1));
  const Mapping before = fleet.mapping();
  fleet.members[3].availability = Availability::ejected;
  EXPECT_EQ(movement(before, fleet.mapping(), 3).bystanders, 0);
}

TEST_P(HashingBalancer, MovesAKeyOnceDuringASlowStart) {
  Fleet fleet(GetParam(), {1, 1, 1});
  fleet.context.slow_start = 10s;
  fleet.members[2].warming_since = fleet.context.now;
  Mapping before = fleet.mapping(1000);
  for (int second = 1; second <= 10; ++second) {
    fleet.context.now += 1s;
    const Mapping after = fleet.mapping(1000);
    for (std::size_t key = 0; key < after.size(); ++key)
      ASSERT_TRUE(after[key] == before[key] || after[key] == 2);
    before = after;
  }
}

// Gateways of two releases run side by side during an upgrade, so these never change.
TEST(GoldenMapping, IsTheSameInEveryRelease) {
  const auto owners = [](std::string_view kind) {
    Fleet fleet(kind, {1, 2, 1, 3, 1});
    std::string digits;
    for (int key = 0; key < 48; ++key) {
      fleet.context.hash = hash64(std::to_string(key));
      digits += std::to_string(fleet.number_of(fleet.balancer->pick(fleet.context)));
    }
    return digits;
  };
  EXPECT_EQ(owners("hash"), "433330400300301312234233333232121213112242130312");
  EXPECT_EQ(owners("consistent_hash"), "301311031334112230233133342403141133302303134111");
  EXPECT_EQ(owners("maglev"), "332013310133433312010313311334330433121214314031");
}

TEST(HashRing, IsBalanced) {
  constexpr int fleets = 10;
  double mean_peak = 0;
  for (int port = 8000; port < 8000 + fleets; ++port) {
    const Shares shares = Fleet("consistent_hash", Weights(10, 1), {}, port).shares(1'000'000);
    const double peak = 10 * *std::max_element(shares.begin(), shares.end());
    EXPECT_LE(peak, 1.15) << port;
    mean_peak += peak / fleets;
  }
  EXPECT_LT(mean_peak, 1.07);
}

TEST(HashRing, MovesOneNthOfTheKeysAndOnlyThoseOfTheMemberThatLeft) {
  Random random(3);
  for (int size = 2; size <= 20; ++size) {
    Fleet fleet("consistent_hash", Weights(size, 1), {}, 9000 + size);
    const Mapping before = fleet.mapping();
    const int gone = static_cast<int>(random.below(size));
    fleet.listed.erase(fleet.listed.begin() + gone);
    fleet.rebuild();
    const Movement moved = movement(before, fleet.mapping(), gone);
    EXPECT_EQ(moved.bystanders, 0) << size;
    EXPECT_NEAR(moved.share * size, 1, 0.2) << size;
  }
}

TEST(HashRing, MovesKeysOnlyToAMemberWhoseWeightRose) {
  Fleet fleet("consistent_hash", {1, 1, 2});
  const Mapping before = fleet.mapping();
  fleet.listed[0].weight = 3;
  fleet.rebuild();
  const Movement moved = movement(before, fleet.mapping(), 0);
  EXPECT_EQ(moved.bystanders, 0);
  EXPECT_NEAR(moved.share, 0.25, 0.03);
}

TEST(HashRing, IsAfterAnyChangesWhatANewOneWouldBe) {
  Random random(5);
  Fleet fleet("consistent_hash", {1, 2}, {.virtual_nodes = 200});
  for (int change = 0; change < 60; ++change) {
    // It grows and then shrinks, so that its arcs are laid out anew.
    if (const std::size_t some = random.below(fleet.listed.size()); change % 4 == 0) {
      fleet.listed[some].weight = 1 + static_cast<std::uint32_t>(random.below(4));
    } else if (change > 36) {
      fleet.listed.erase(fleet.listed.begin() + static_cast<std::ptrdiff_t>(some));
    } else {
      fleet.join(1);
    }
    fleet.follow_change();
    const Mapping followed = fleet.mapping(500);
    auto running = std::move(fleet.balancer);
    fleet.rebuild();
    ASSERT_EQ(followed, fleet.mapping(500)) << change;
    fleet.balancer = std::move(running);
  }
}

TEST(HashRing, MovesKeysOnlyToEachNewMemberAsItOutgrowsItsBound) {
  Fleet fleet("consistent_hash", Weights(4, 1000));
  for (const std::uint32_t weight : {1000, 4000, 1000, 1'000'000}) {
    const Mapping before = fleet.mapping(5000);
    double total = weight;
    for (const Weighted& entry : fleet.listed) total += entry.weight;
    fleet.join(weight);
    const Movement moved = movement(before, fleet.mapping(5000), static_cast<int>(fleet.members.size()) - 1);
    EXPECT_EQ(moved.bystanders, 0) << total;
    EXPECT_NEAR(moved.share, weight / total, 0.03) << total;
  }
  const Mapping before = fleet.mapping(5000);
  fleet.listed.erase(fleet.listed.begin());
  fleet.follow_change();
  EXPECT_EQ(movement(before, fleet.mapping(5000), 0).bystanders, 0);
}

TEST(MaglevTable, MovesFewKeysForTheMemberThatOnceMadeItGrow) {
  Fleet fleet("maglev", Weights(655, 1));
  const Mapping before = fleet.mapping(2000);
  fleet.join(1);
  EXPECT_LT(movement(before, fleet.mapping(2000), 655).share, 0.02);
}

TEST(MaglevTable, GivesEachOfManyMembersItsSlots) {
  for (const int size : {2, 5, 17, 257}) {
    for (const double share : Fleet("maglev", Weights(size, 1), {.table_size = 2003}).shares())
      ASSERT_NEAR(share * size, 1, 0.5) << size;
  }
}

TEST(SmoothRotation, GoesOnThroughAChange) {
  Fleet fleet("round_robin", {1, 1, 1});
  ASSERT_EQ(fleet.mapping(2), (Mapping{0, 1}));
  fleet.join(1);
  EXPECT_EQ(fleet.mapping(3), (Mapping{2, 3, 0}));
}

TEST(HashRing, SpillsAHotKeyAtMaxLoad) {
  Fleet fleet("consistent_hash", Weights(4, 1), {.max_load = 1.25});
  fleet.context.hash = hash64("hot");
  fleet.context.load_per_weight = 0.25;
  Member* const home = fleet.balancer->pick(fleet.context);
  for (int in_flight = 1; in_flight <= 80; ++in_flight) {
    fleet.context.load_per_weight = in_flight / 4.0;
    ++fleet.balancer->pick(fleet.context)->in_flight;
  }
  EXPECT_EQ(home->in_flight, 25U);
  for (const Member& member : fleet.members) EXPECT_LE(member.in_flight, 25U);

  --home->in_flight;
  EXPECT_EQ(fleet.balancer->pick(fleet.context), home);
}

TEST(MaglevTable, IsEvenAndMovesFewBystanders) {
  Fleet fleet("maglev", Weights(10, 1));
  for (const double share : fleet.shares(200'000)) EXPECT_NEAR(share, 0.1, 0.004);
  const Mapping before = fleet.mapping();
  fleet.listed.pop_back();
  fleet.rebuild();
  EXPECT_LT(movement(before, fleet.mapping(), 9).bystanders, 0.02);
}

TEST(FewestInFlight, FillsMembersInProportionToWeight) {
  Fleet fleet("least_requests", {1, 3});
  for (int i = 0; i < 400; ++i) ++fleet.members.at(fleet.pick()).in_flight;
  EXPECT_NEAR(fleet.members[0].in_flight, 100, 1);
}

TEST(FewestInFlight, NeverPicksTheBusiest) {
  Fleet fleet("least_requests", Weights(4, 1));
  fleet.members[2].in_flight = 1;
  EXPECT_EQ(fleet.shares()[2], 0);
}

TEST(LatencyEstimate, JumpsToAPeakAndSinksWithTime) {
  PeakLatency latency;
  const Time start(1h);
  latency.observe(1ms, start);
  latency.observe(100ms, start);
  EXPECT_DOUBLE_EQ(latency.seconds(start), 0.1);
  EXPECT_DOUBLE_EQ(latency.seconds(start - 1s), 0.1);
  EXPECT_LT(latency.seconds(start + 10s), 0.001);
}

TEST(LatencyEstimate, StarvesASlowMemberUntilItRecovers) {
  Fleet fleet("least_latency", {1, 1, 1});
  Time& now = fleet.context.now;
  std::multimap<Time, std::pair<int, Duration>> endings;
  // Sends a request each millisecond, and gives the first member's share of them.
  const auto run = [&](int seconds, Duration first_is_slower_by) {
    int to_first = 0;
    for (int i = 0; i < seconds * 1000; ++i) {
      now += 1ms;
      for (; !endings.empty() && endings.begin()->first <= now; endings.erase(endings.begin())) {
        const auto [number, latency] = endings.begin()->second;
        fleet.members[number].latency.observe(latency, now);
        --fleet.members[number].in_flight;
      }
      const int number = fleet.pick();
      const Duration latency = 2ms + (number == 0 ? first_is_slower_by : 0s);
      ++fleet.members.at(number).in_flight;
      endings.insert({now + latency, {number, latency}});
      to_first += number == 0 ? 1 : 0;
    }
    return to_first / (seconds * 1000.0);
  };

  EXPECT_NEAR(run(5, 0s), 0.33, 0.05);
  EXPECT_LT(run(30, 100ms), 0.01);
  run(18, 0s);
  EXPECT_NEAR(run(2, 0s), 0.33, 0.05);
}

}  // namespace
}  // namespace tidegate::balance
