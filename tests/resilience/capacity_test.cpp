#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "tidegate/base/random.hpp"
#include "tidegate/resilience/bulkhead.hpp"
#include "tidegate/resilience/retry_budget.hpp"

namespace tidegate::resilience {
namespace {

/// One slot, which is taken, and three places in the queue, which are too.
class FullBulkhead : public testing::Test {
 protected:
  FullBulkhead() {
    bulkhead.configure(BulkheadOptions{.max_concurrent = 1, .queue = 3});
    EXPECT_TRUE(bulkhead.try_acquire());
    char name = 'a';
    for (Bulkhead::QueueEntry& place : places) {
      place.on_granted = [this, own = name++] { granted += own; };
      EXPECT_TRUE(bulkhead.enqueue(place));
    }
  }

  Bulkhead bulkhead;
  std::array<Bulkhead::QueueEntry, 3> places;
  std::string granted;
};

TEST_F(FullBulkhead, RefusesMore) {
  Bulkhead::QueueEntry extra;
  EXPECT_FALSE(bulkhead.try_acquire());
  EXPECT_FALSE(bulkhead.enqueue(extra));
  EXPECT_EQ(bulkhead.queued(), 3U);
}

TEST_F(FullBulkhead, GrantsInOrderToThoseWhoStayed) {
  EXPECT_FALSE(bulkhead.dequeue(places[1]));
  bulkhead.release();
  EXPECT_EQ(granted, "a");
  EXPECT_TRUE(bulkhead.dequeue(places[0]));
  EXPECT_FALSE(bulkhead.try_acquire());
  bulkhead.release();
  EXPECT_EQ(granted, "ac");
  bulkhead.release();
  EXPECT_EQ(bulkhead.active() + bulkhead.queued(), 0U);
}

TEST_F(FullBulkhead, FollowsItsLimitUpDownAndOff) {
  bulkhead.configure(BulkheadOptions{.max_concurrent = 2});
  EXPECT_EQ(granted, "a");
  bulkhead.configure(BulkheadOptions{.max_concurrent = 1});
  bulkhead.release();
  EXPECT_EQ(granted, "a");
  bulkhead.configure(std::nullopt);
  EXPECT_EQ(granted, "abc");
  EXPECT_EQ(bulkhead.active(), 3U);
}

/// How many more calls it admits.
int fill(Bulkhead& bulkhead) {
  int admitted = 0;
  while (bulkhead.try_acquire()) ++admitted;
  return admitted;
}

/// Leaves the calling thread with spare slots.
void take_and_release(Bulkhead& bulkhead, int count) {
  for (int i = 0; i < count; ++i) ASSERT_TRUE(bulkhead.try_acquire());
  for (int i = 0; i < count; ++i) bulkhead.release();
}

TEST(BulkheadSpares, AreNeitherActiveNorLostToOtherThreads) {
  Bulkhead bulkhead;
  bulkhead.configure(BulkheadOptions{.max_concurrent = 100});
  for (int i = 0; i < 3; ++i) std::thread([&] { take_and_release(bulkhead, 10); }).join();
  EXPECT_EQ(bulkhead.active(), 0U);
  EXPECT_EQ(fill(bulkhead), 100);
  EXPECT_EQ(bulkhead.active(), 100U);
}

TEST(BulkheadSpares, DoNotOutliveALoweredLimit) {
  Bulkhead bulkhead;
  bulkhead.configure(BulkheadOptions{.max_concurrent = 100});
  take_and_release(bulkhead, 40);
  bulkhead.configure(BulkheadOptions{.max_concurrent = 3});
  EXPECT_EQ(fill(bulkhead), 3);
}

TEST(ContendedBulkhead, RefusesNobodyWhileThereIsRoom) {
  constexpr int each = 5;
  std::vector<std::jthread> threads(4);
  Bulkhead bulkhead;
  bulkhead.configure(BulkheadOptions{.max_concurrent = static_cast<std::uint32_t>(each * threads.size())});
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 20'000; ++i) take_and_release(bulkhead, 1 + i % each);
    });
  }
  threads.clear();
  EXPECT_EQ(fill(bulkhead), each * 4);
}

TEST(ContendedBulkhead, NeitherExceedsItsLimitNorLeaks) {
  Bulkhead bulkhead;
  bulkhead.configure(BulkheadOptions{.max_concurrent = 2, .queue = 2});
  std::atomic<int> inside = 0;
  const auto work = [&] {
    for (int i = 0; i < 2000; ++i) {
      Bulkhead::QueueEntry place{.on_granted = [] {}};
      if (!bulkhead.try_acquire()) {
        if (!bulkhead.enqueue(place)) continue;
        std::this_thread::yield();
        if (!bulkhead.dequeue(place)) continue;
      }
      EXPECT_LE(++inside, 2);
      --inside;
      bulkhead.release();
    }
  };
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();
  EXPECT_EQ(bulkhead.active() + bulkhead.queued(), 0U);
}

/// A bulkhead before a backend with 20 slots and an endless queue, on simulated time.
class SlottedService : public testing::Test {
 protected:
  struct Outcome {
    /// Calls served, over what the slots could have served.
    double use;
    Duration p99;
    int refused;
  };

  SlottedService() { bulkhead.configure(BulkheadOptions{.adaptive = true}); }

  Outcome offer(int per_second, Duration span, Duration service) {
    std::vector<Duration> latencies;
    int refused = 0;
    for (const Time end = now_ + span; now_ < end; now_ += Duration(1s) / per_second) {
      for (; !calls_.empty() && calls_.begin()->first <= now_; calls_.erase(calls_.begin())) {
        const auto [ended, began] = *calls_.begin();
        latencies.push_back(ended - began);
        bulkhead.observe(ended - began, ended);
        bulkhead.release();
      }
      if (bulkhead.try_acquire()) {
        Time& slot = *std::min_element(free_at_.begin(), free_at_.end());
        slot = std::max(slot, now_) + service * static_cast<int>(90 + random_.below(21)) / 100;
        calls_.emplace(slot, now_);
      } else {
        ++refused;
      }
    }
    std::sort(latencies.begin(), latencies.end());
    return {static_cast<double>(latencies.size()) * to_seconds(service) / to_seconds(20 * span),
            latencies.at(latencies.size() * 99 / 100), refused};
  }

  /// Floods it, and measures once it has had time to settle.
  void expect_busy_but_quick(Duration service, Duration settling) {
    offer(5000, settling, service);
    const Outcome outcome = offer(5000, 40s, service);
    EXPECT_GE(outcome.use, 0.9);
    EXPECT_LE(to_seconds(outcome.p99), to_seconds(3 * service));
  }

  Bulkhead bulkhead;

 private:
  Time now_{1h};
  Random random_{1};
  std::array<Time, 20> free_at_{};
  /// When each call ends, and when it began.
  std::multiset<std::pair<Time, Time>> calls_;
};

TEST_F(SlottedService, StaysBusyButQuickAsItsSpeedChanges) {
  expect_busy_but_quick(20ms, 20s);
  expect_busy_but_quick(40ms, 10s);
  expect_busy_but_quick(10ms, 10s);
}

TEST_F(SlottedService, QueuesForSecondsUnderAFixedLimit) {
  bulkhead.configure(BulkheadOptions{});
  EXPECT_GT(offer(5000, 10s, 20ms).p99, 1s);
}

TEST_F(SlottedService, IsRefusedNothingBelowItsCapacity) {
  EXPECT_EQ(offer(500, 60s, 20ms).refused, 0);
  offer(5000, 20s, 20ms);
  offer(500, 5s, 20ms);
  EXPECT_EQ(offer(500, 60s, 20ms).refused, 0);
}

TEST_F(SlottedService, NeverGetsMoreThanMaxConcurrent) {
  bulkhead.configure(BulkheadOptions{.max_concurrent = 2, .adaptive = true});
  EXPECT_LE(offer(5000, 20s, 20ms).use, 0.101);
  EXPECT_EQ(bulkhead.limit(), 2U);
}

class RetryAllowance : public testing::Test {
 protected:
  /// Spends all that there is.
  int spend(double percent = 20) {
    int retries = 0;
    while (budget.try_spend(requests, percent, now)) ++retries;
    return retries;
  }

  Time now{1h};
  std::uint64_t requests = 0;
  RetryBudget budget{now};
};

TEST_F(RetryAllowance, IsTenASecondWithoutTrafficAndDoesNotPileUp) {
  EXPECT_EQ(spend(), 10);
  now += 500ms;
  EXPECT_EQ(spend(), 5);
  now += 1h;
  requests += 1000;
  EXPECT_EQ(spend(0), 10);
}

TEST_F(RetryAllowance, IsAShareOfRequestsInAnOutage) {
  int retries = 0;
  for (; requests < 30'000; ++requests, now += 1ms) retries += spend();
  EXPECT_NEAR(retries, 6000 + 10 * 30, 20);
}

TEST_F(RetryAllowance, CountsOnlyRecentRequests) {
  now += 1000s;
  requests += 100'000;
  EXPECT_NEAR(spend(), 200 + 10, 1);
}

}  // namespace
}  // namespace tidegate::resilience
