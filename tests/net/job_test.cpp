#include <gmock/gmock.h>

#include "support/on_worker.hpp"

namespace tidegate::test {
namespace {

class Jobs : public testing::Test {
 protected:
  std::string after(const std::function<void()>& steps) {
    worker.call(steps);
    let_jobs_run(worker);
    return std::exchange(trace, {});
  }

  std::string trace;
  net::Callback a{[this] { trace += 'a'; }};
  net::Callback b{[this] { trace += 'b'; }};
  net::Worker worker{"test"};
};

TEST_F(Jobs, RunOnceEachInTheOrderOfTheirFirstWakeAndNeverInsideIt) {
  EXPECT_EQ(after([&] {
              b.wake();
              a.wake();
              b.wake();
              trace += '.';
            }),
            ".ba");
}

TEST_F(Jobs, ThatAreDestroyedDoNotRun) {
  EXPECT_EQ(after([&] {
              net::Callback gone([&] { trace += 'x'; });
              gone.wake();
              a.wake();
            }),
            "a");
}

TEST_F(Jobs, ThatWaitForTheNextTurnRunAfterAllOfThisOne) {
  net::Callback first([&] { b.wake(); });
  EXPECT_EQ(after([&] {
              a.wake();
              a.wake_next_turn();
              first.wake();
            }),
            "ba");
}

TEST_F(Jobs, ThatAreAlwaysBusyShareTheWorker) {
  bool stop = false;
  net::Callback busy([&] {
    if (!stop) busy.wake_next_turn();
  });
  worker.call([&] { busy.wake(); });

  EXPECT_EQ(after([&] { a.wake(); }), "a");
  after([&] { stop = true; });
}

TEST_F(Jobs, AWaiterWakesItsLatestJobOnce) {
  net::Waiter waiter;
  EXPECT_EQ(after([&] {
              waiter.set(a);
              waiter.set(b);
              waiter.wake();
            }),
            "b");
  EXPECT_EQ(after([&] { waiter.wake(); }), "");
}

TEST_F(Jobs, AWaiterForgetsAJobThatHasGone) {
  EXPECT_EQ(after([&] {
              net::Waiter waiter;
              {
                net::Callback gone([&] { trace += 'x'; });
                waiter.set(gone);
              }
              waiter.wake();
            }),
            "");
}

}  // namespace
}  // namespace tidegate::test
