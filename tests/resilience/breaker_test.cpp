#include "tidegate/resilience/breaker.hpp"

#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

namespace tidegate::resilience {
namespace {

using State = Breaker::State;
using Force = Breaker::Force;

class BreakerLogic : public testing::Test {
 protected:
  BreakerLogic() { breaker.configure(BreakerOptions{}, now); }

  Breaker::Ticket admitted() { return breaker.admit(now).value(); }
  void succeed(int calls = 1) {
    for (; calls > 0; --calls) breaker.record(admitted(), false, now);
  }
  void fail(int calls = 1) {
    for (; calls > 0; --calls) breaker.record(admitted(), true, now);
  }
  void half_open(std::uint32_t trials = 1) {
    breaker.configure(BreakerOptions{.trials = trials}, now);
    fail(20);
    now += 5s;
  }
  State state() { return breaker.status(now).state; }

  Time now{1000h};
  std::vector<std::string> causes;
  Breaker breaker{[this](State, std::string_view cause) { causes.emplace_back(cause); }};
};

TEST_F(BreakerLogic, OpensAtExactlyMinRequests) {
  fail(19);
  EXPECT_EQ(state(), State::closed);
  fail();
  EXPECT_FALSE(breaker.admit(now));
  EXPECT_EQ(causes, std::vector<std::string>{"20 of 20 calls in 10s failed"});
}

TEST_F(BreakerLogic, OpensOnASuccessThatCompletesTheCount) {
  fail(10);
  succeed(9);
  EXPECT_EQ(state(), State::closed);
  succeed();
  EXPECT_EQ(state(), State::open);
}

TEST_F(BreakerLogic, OpensAtThePercentAndNotBelow) {
  succeed(50);
  fail(49);
  EXPECT_EQ(state(), State::closed);
  fail();
  const Breaker::Status status = breaker.status(now + 2s);
  EXPECT_EQ(status.state, State::open);
  EXPECT_EQ(status.trips, 1U);
  EXPECT_EQ(status.last_trip.requests, 100U);
  EXPECT_EQ(status.last_trip.failures, 50U);
  EXPECT_EQ(status.retry_after, 3s);
}

TEST_F(BreakerLogic, ForgetsCallsBucketByBucket) {
  fail(10);
  now += 9s;
  fail(9);
  EXPECT_EQ(breaker.status(now).window.failures, 19U);
  now += 1s;
  fail(10);
  EXPECT_EQ(breaker.status(now).window.failures, 19U);
  EXPECT_EQ(breaker.status(now + 1h).window.requests, 0U);
}

TEST_F(BreakerLogic, OldSuccessesDoNotHideNewFailures) {
  succeed(1000);
  now += 10s;
  fail(20);
  EXPECT_EQ(state(), State::open);
}

TEST_F(BreakerLogic, StaysOpenForItsTime) {
  fail(20);
  EXPECT_FALSE(breaker.admit(now + 5s - 1ns));
  EXPECT_TRUE(breaker.admit(now + 5s));
}

TEST_F(BreakerLogic, ClosesWithAnEmptyWindowOnceEveryTrialSucceeds) {
  half_open(3);
  succeed();
  const auto second = admitted();
  const auto third = admitted();
  EXPECT_FALSE(breaker.admit(now));
  breaker.record(second, false, now);
  EXPECT_FALSE(breaker.admit(now));
  breaker.record(third, false, now);
  fail(19);
  EXPECT_EQ(state(), State::closed);
}

TEST_F(BreakerLogic, ReopensOnOneFailedTrial) {
  half_open(3);
  succeed(2);
  fail();
  EXPECT_EQ(breaker.status(now).retry_after, 5s);
  EXPECT_EQ(breaker.status(now).trips, 2U);
}

TEST_F(BreakerLogic, ReplacesATrialThatIsAbandonedOrUndecided) {
  half_open();
  breaker.abandon(admitted());
  EXPECT_TRUE(breaker.admit(now));
  EXPECT_FALSE(breaker.admit(now + 4s));
  now += 5s;
  succeed();
  EXPECT_EQ(state(), State::closed);
}

TEST_F(BreakerLogic, IgnoresACallFromBeforeTheLastChange) {
  const auto first = admitted();
  const auto second = admitted();
  half_open();
  ASSERT_EQ(state(), State::half_open);
  breaker.record(first, false, now);
  EXPECT_EQ(state(), State::half_open);
  succeed();
  breaker.record(second, true, now);
  EXPECT_EQ(breaker.status(now).window.requests, 0U);
}

TEST_F(BreakerLogic, HoldsAForcedStateUntilReleased) {
  breaker.force(Force::open);
  now += 1h;
  breaker.configure(std::nullopt, now);
  EXPECT_FALSE(breaker.admit(now));

  breaker.force(Force::closed);
  breaker.configure(BreakerOptions{}, now);
  fail(100);
  breaker.force(Force::automatic);
  fail(20);
  EXPECT_EQ(state(), State::open);
}

TEST_F(BreakerLogic, AppliesNewSettingsToTheCountsItHas) {
  fail(5);
  breaker.configure(BreakerOptions{.min_requests = 5}, now);
  EXPECT_EQ(state(), State::open);
  breaker.configure(BreakerOptions{.open_for = 1s}, now);
  EXPECT_EQ(breaker.status(now).retry_after, 1s);
  breaker.configure(std::nullopt, now);
  fail(100);
  EXPECT_EQ(state(), State::closed);
}

TEST_F(BreakerLogic, ClosesIfTrialsAreCutBelowThoseThatPassed) {
  half_open(3);
  succeed(2);
  breaker.configure(BreakerOptions{.trials = 1}, now);
  succeed();
  EXPECT_EQ(state(), State::closed);
}

TEST_F(BreakerLogic, CountsExactlyOverThreads) {
  breaker.configure(BreakerOptions{.min_requests = 4000, .error_percent = 25, .trials = 3}, now);
  std::atomic<int> trials = 0;
  const auto on_four_threads = [](const auto& work) {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = std::jthread(work);
  };

  on_four_threads([&] {
    fail(250);
    succeed(750);
  });
  EXPECT_EQ(breaker.status(now).last_trip.requests, 4000U);

  on_four_threads([&] {
    for (int i = 0; i < 100; ++i) trials += breaker.admit(now + 5s) ? 1 : 0;
  });
  EXPECT_EQ(trials, 3);
}

TEST(StatusSet, TakesCodesAndClasses) {
  Statuses statuses;
  for (const char* bad : {"", "1xx", "6xx", "xxx", "199", "600", "50", "5x", "-500"})
    EXPECT_THROW(statuses.add(bad), config::Invalid) << bad;
  EXPECT_TRUE(statuses.empty());
  statuses.add("5XX");
  statuses.add("429");
  for (const int status : {429, 500, 599}) EXPECT_TRUE(statuses.contains(status));
  for (const int status : {-1, 428, 499, 600, 999}) EXPECT_FALSE(statuses.contains(status));
}

TEST_F(BreakerLogic, CountsARetractedSuccessOnceAsAFailure) {
  const Breaker::Ticket ticket = admitted();
  breaker.record(ticket, false, now);

  breaker.retract(ticket, now, now + 3s);
  breaker.record(ticket, true, now + 3s);

  for (const Duration later : {3s, 12s}) {
    EXPECT_EQ(breaker.status(now + later).window.requests, 1U);
    EXPECT_EQ(breaker.status(now + later).window.failures, 1U);
  }
}

}  // namespace
}  // namespace tidegate::resilience
