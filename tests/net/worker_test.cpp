#include "tidegate/net/worker.hpp"

#include <numeric>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "support/wait.hpp"

namespace tidegate::test {

namespace {

TEST(WorkerMail, KeepsArrivingAfterJobsHavePostedToTheirOwnWorker) {
  std::atomic<int> delivered = 0;
  net::Callback job([&] { net::Worker::current().post([&] { ++delivered; }); });
  net::Worker worker("test");
  for (int round = 1; round <= 10; ++round) {
    worker.post([&] { job.wake(); });
    ASSERT_TRUE(eventually([&] { return delivered == round; }));
  }
}

TEST(WorkerMail, RunsInTheOrderOfEachSender) {
  constexpr int count = 2000;
  std::array<std::vector<int>, 2> seen;
  {
    net::Worker worker("test");
    std::vector<std::jthread> senders;
    senders.reserve(seen.size());
    for (std::vector<int>& list : seen) {
      senders.emplace_back([&] {
        for (int i = 0; i < count; ++i) worker.post([&list, i] { list.push_back(i); });
      });
    }
  }
  std::vector<int> all(count);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_THAT(seen, testing::Each(all));
}

TEST(WorkerMail, IsRefusedOnceTheWorkerHasGone) {
  std::shared_ptr<net::Mailbox> mailbox = net::Worker("test").mailbox();
  const auto held = std::make_shared<int>();

  EXPECT_FALSE(mailbox->post([held] { ADD_FAILURE(); }));
  EXPECT_EQ(held.use_count(), 1);
}

TEST(WorkerMail, ThatPostsItselfAgainDoesNotStarveATimer) {
  Gate fired;
  std::function<void()> again = [&] {
    if (!fired.is_open()) net::Worker::current().post(again);
  };
  net::Callback job([&] { fired.open(); });
  std::optional<net::Timer> timer;
  net::Worker worker("test");

  worker.post([&] {
    timer.emplace(job).set_after(5ms);
    again();
  });

  EXPECT_TRUE(fired.wait());
  worker.call([&] { timer.reset(); });
}

TEST(Worker, HandsWhatACallThrowsToItsCaller) {
  net::Worker worker("test");
  EXPECT_THROW(worker.call([] { throw std::range_error("boom"); }), std::range_error);
  EXPECT_NO_THROW(worker.call([] {}));
}

TEST(Worker, HasItsOwnLocalsAndDestroysThemNewestFirst) {
  struct Noted {
    ~Noted() { *trace += name; }
    std::string* trace = nullptr;
    char name = 0;
  };
  struct Older : Noted {};
  struct Newer : Noted {};
  std::string trace;
  const auto fill = [&](Noted& local, char name) {
    local.trace = &trace;
    local.name = name;
  };
  {
    net::Worker outer("outer");
    outer.call([&] {
      fill(net::Worker::local<Older>(), 'a');
      fill(net::Worker::local<Newer>(), 'b');
    });
    net::Worker("inner").call([&] { fill(net::Worker::local<Older>(), 'x'); });
  }
  EXPECT_EQ(trace, "xba");
}

TEST(Worker, TellsAWatcherOfItsDescriptorUntilItIsUnwatched) {
  struct Counting final : net::Watcher {
    void notify(std::uint32_t /*events*/) override { ++count; }
    std::atomic<int> count = 0;
  } watcher;
  const Descriptor counter(::eventfd(0, EFD_NONBLOCK));
  net::Worker worker("test");
  worker.call([&] { ASSERT_TRUE(worker.watch(counter.get(), EPOLLIN | EPOLLET, watcher)); });

  ::eventfd_write(counter.get(), 1);
  ASSERT_TRUE(eventually([&] { return watcher.count == 1; }));

  worker.call([&] { net::Worker::unwatch(counter.get()); });
  ::eventfd_write(counter.get(), 1);
  for (int turn = 0; turn < 2; ++turn) worker.call([] {});
  EXPECT_EQ(watcher.count, 1);
}

}  // namespace
}  // namespace tidegate::test
