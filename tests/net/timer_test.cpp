#include <future>
#include <list>
#include <random>

#include <gmock/gmock.h>

#include "support/wait.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::test {
namespace {

struct Alarm final : net::Job {
  void run() override {}
  bool take_wake() {
    const bool was_woken = net::Link<net::Job>::is_linked();
    cancel_wake();
    return was_woken;
  }
  net::Timer timer{*this};
};

/// Moves the calling worker's clock, until its next turn.
void advance(Duration span) {
  net::cached_now += span;
  net::Worker::current().timers().fire_due();
}

TEST(Timer, WakesOnceAtItsDeadlineAndStaysExpired) {
  net::Worker("test").call([] {
    Alarm alarm;
    alarm.timer.set_after(10s);
    advance(10s - 1ns);
    EXPECT_FALSE(alarm.take_wake() || alarm.timer.expired());
    advance(1ns);
    EXPECT_TRUE(alarm.take_wake());
    advance(1h);
    EXPECT_FALSE(alarm.take_wake());
    EXPECT_TRUE(alarm.timer.expired());
  });
}

TEST(Timer, MovedLaterIsRequeuedOnlyWhenTheOldDeadlineComes) {
  net::Worker("test").call([] {
    const net::TimerQueue& queue = net::Worker::current().timers();
    const Time start = net::now();
    Alarm alarm;
    alarm.timer.set_after(1s);
    alarm.timer.set_after(5s);
    EXPECT_EQ(queue.next(), start + 1s);
    advance(1s);
    EXPECT_FALSE(alarm.take_wake());
    EXPECT_EQ(queue.next(), start + 5s);
  });
}

TEST(Timer, AgreesWithAListOfDeadlinesWhateverIsSetClearedOrDestroyed) {
  net::Worker("test").call([] {
    std::mt19937 random(7);
    std::array<std::optional<Alarm>, 50> alarms;
    std::array<Time, 50> due;
    due.fill(never);
    for (int step = 0; step < 20'000; ++step) {
      const std::size_t i = random() % alarms.size();
      const auto action = random() % 8;
      if (!alarms[i] || action == 0) alarms[i].emplace();
      due[i] = action < 2 ? never : net::now() + 1ms * static_cast<int>(random() % 200);
      action < 2 ? alarms[i]->timer.clear() : alarms[i]->timer.set(due[i]);

      advance(1ms * static_cast<int>(random() % 4));
      for (std::size_t each = 0; each < alarms.size(); ++each) {
        ASSERT_EQ(alarms[each] && alarms[each]->take_wake(), due[each] <= net::now()) << step;
        if (due[each] <= net::now()) due[each] = never;
      }
    }
  });
}

TEST(Timer, EndsTheWaitOfAnIdleWorkerAndNeverEarly) {
  std::promise<bool> on_time;
  std::optional<net::Timer> timer;
  net::Callback job([&] {
    on_time.set_value(Clock::now() >= timer->deadline());
    timer.reset();
  });
  net::Worker worker("test");

  worker.call([&] { timer.emplace(job).set_after(1500us); });

  EXPECT_TRUE(on_time.get_future().get());
}

}  // namespace
}  // namespace tidegate::test
