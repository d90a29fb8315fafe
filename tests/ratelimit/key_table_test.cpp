#include <thread>

#include "ratelimit/arrivals.hpp"
#include "tidegate/ratelimit/local_store.hpp"

namespace tidegate::test {

namespace {

constexpr ratelimit::Rule hourly{ratelimit::Algorithm::token_bucket, 3600 * second, 3, 3};

Hash128 key_of(std::uint64_t number) {
  return {number, mix(number)};
}

class LimitTable : public testing::Test {
 protected:
  bool take(std::uint64_t key, std::size_t max_keys, Micros now = some_day) {
    return store.take(key_of(key), hourly, 1, now, max_keys).allowed;
  }

  ratelimit::LocalStore store{hourly.algorithm, hourly.per};
};

TEST_F(LimitTable, RemembersEveryKeyUpToItsBound) {
  for (int round = 0; round < 4; ++round) {
    for (std::uint64_t key = 0; key < 5000; ++key) ASSERT_EQ(take(key, 5000), round < 3);
  }
  EXPECT_EQ(store.size(), 5000U);
  EXPECT_EQ(store.evictions(), 0U);
}

TEST_F(LimitTable, AFloodOfNewKeysFreesNoLimitedClient) {
  for (std::uint64_t key = 0; key < 50; ++key) {
    while (take(key, 500)) {
    }
  }
  for (std::uint64_t key = 1000; key < 21000; ++key) ASSERT_TRUE(take(key, 500));
  EXPECT_EQ(store.size(), 500U);
  EXPECT_EQ(store.evictions(), 20000U - 450);
  for (std::uint64_t key = 0; key < 50; ++key) EXPECT_FALSE(take(key, 500));
}

TEST_F(LimitTable, IdleKeysGoFirstAndCountAsNoEviction) {
  for (std::uint64_t key = 0; key < 20; ++key) take(key, 20);
  for (std::uint64_t key = 100; key < 120; ++key) take(key, 20, some_day + hourly.per);
  EXPECT_EQ(store.evictions(), 0U);
}

TEST_F(LimitTable, SweepsFreeOnlyIdleKeys) {
  for (std::uint64_t key = 0; key < 1000; ++key) take(key, 5000);
  take(7, 5000, some_day + hourly.per);
  for (int i = 0; i < 16; ++i) store.sweep(some_day + hourly.per);
  EXPECT_EQ(store.size(), 1U);
}

TEST_F(LimitTable, IsExactAcrossThreads) {
  std::atomic<int> admitted = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (std::uint64_t key = 0; key < 3000; ++key) admitted += take(key, 5000) ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(admitted, 3 * 3000);
}

TEST_F(LimitTable, ALoweredBoundIsReachedStepByStep) {
  for (std::uint64_t key = 0; key < 1000; ++key) take(key, 1000);
  take(1000, 10);
  EXPECT_EQ(store.size(), 999U);
  for (std::uint64_t key = 1001; key < 2000; ++key) take(key, 10);
  EXPECT_EQ(store.size(), 10U);
}

}  // namespace

}  // namespace tidegate::test
