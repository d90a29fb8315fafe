#include "tidegate/net/event.hpp"

#include <gmock/gmock.h>

#include "support/on_worker.hpp"

namespace tidegate::test {
namespace {

/// A job on a worker of its own, which counts its wakes.
struct Subscriber {
  explicit Subscriber(
      const net::Event& event, std::function<void()> on_wake = [] {})
      : then(std::move(on_wake)) {
    worker.call([&] { subscription.emplace(event, job); });
  }
  ~Subscriber() {
    worker.call([&] { subscription.reset(); });
  }

  int settled_wakes() {
    let_jobs_run(worker);
    return wakes;
  }

  std::function<void()> then;
  std::atomic<int> wakes = 0;
  net::Callback job{[this] {
    ++wakes;
    then();
  }};
  std::optional<net::Event::Subscription> subscription;
  net::Worker worker{"test"};
};

TEST(Event, WakesEverySubscriberEachTimeFromAnyThread) {
  net::Event event;
  Subscriber one(event);
  Subscriber two(event);

  event.notify();
  EXPECT_EQ(std::pair(one.settled_wakes(), two.settled_wakes()), std::pair(1, 1));

  one.worker.call([&] { event.notify(); });
  EXPECT_EQ(std::pair(one.settled_wakes(), two.settled_wakes()), std::pair(2, 2));
}

TEST(Event, KeepsNothingForALaterSubscriber) {
  net::Event event;
  event.notify();
  EXPECT_EQ(Subscriber(event).settled_wakes(), 0);
}

TEST(Event, TakesManyNotificationsOfABusyWorkerForOne) {
  net::Event event;
  Gate free;
  Subscriber subscriber(event);
  subscriber.worker.post([&] { free.wait(); });

  for (int i = 0; i < 1000; ++i) event.notify();
  free.open();

  EXPECT_EQ(subscriber.settled_wakes(), 1);
}

TEST(Event, DoesNotWakeAJobThatLeftWhileTheWakeWasOnItsWay) {
  net::Event event;
  Gate notified;
  Subscriber subscriber(event);
  subscriber.worker.post([&] {
    notified.wait();
    subscriber.subscription.reset();
  });

  event.notify();
  notified.open();

  EXPECT_EQ(subscriber.settled_wakes(), 0);
}

TEST(Event, LosesNoWakeInAnExchangeBetweenTwoWorkers) {
  constexpr int rounds = 5000;
  std::array<net::Event, 2> events;
  std::atomic<int> count = 0;
  const auto step = [&](int side) {
    if (count < rounds && count % 2 == side) {
      ++count;
      events.at(1 - side).notify();
    }
  };
  const Subscriber even(events[0], [&] { step(0); });
  const Subscriber odd(events[1], [&] { step(1); });

  events[0].notify();

  EXPECT_TRUE(eventually([&] { return count == rounds; }));
}

TEST(Lifetime, LetsCallbacksRunOnlyWhileItsOwnerLasts) {
  std::vector<int> seen;
  std::optional<net::Lifetime> lifetime;
  std::function<void(int)> direct;
  std::function<void(int)> posted;
  net::Worker worker("test");
  worker.call([&] {
    const auto note = [&](int value) {
      EXPECT_TRUE(worker.mailbox()->is_on_its_worker());
      seen.push_back(value);
    };
    direct = lifetime.emplace().guard(note);
    posted = lifetime->guard_and_post(note);
    direct(1);
  });
  posted(2);

  worker.call([&] {
    posted(3);
    lifetime.reset();
    direct(4);
  });
  posted(5);

  let_jobs_run(worker);
  EXPECT_THAT(seen, testing::ElementsAre(1, 2));
}

TEST(Lifetime, KeepsWhatAPostedCallbackThrowsFromTheWorker) {
  const net::Lifetime lifetime;
  Gate went_on;
  net::Worker worker("test");

  worker.call([&] {
    lifetime.guard_and_post([] { throw 7; })();
    lifetime.guard_and_post([&] { went_on.open(); })();
  });

  EXPECT_TRUE(went_on.wait());
}

}  // namespace
}  // namespace tidegate::test
