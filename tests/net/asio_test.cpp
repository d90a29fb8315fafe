#include <csignal>

#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <gmock/gmock.h>

#include "support/on_worker.hpp"
#include "support/raw_backend.hpp"
#include "tidegate/net/stream.hpp"
#include "tidegate/net/task_handle.hpp"

namespace tidegate::test {
namespace {

namespace asio = boost::asio;

Task<> sleep_for(Duration span) {
  asio::steady_timer timer(co_await asio::this_coro::executor, span);
  co_await timer.async_wait(asio::use_awaitable);
}

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST(AsioOnAWorker, AnAwaitedTimerCompletesThereWithAFreshClock) {
  net::Worker worker("test");
  const auto task = [&]() -> Task<bool> {
    const Time start = net::now();
    co_await sleep_for(20ms);
    co_return worker.mailbox()->is_on_its_worker() && net::now() - start >= 20ms;
  };
  EXPECT_TRUE(await_on(worker, task()));
}

TEST(AsioOnAWorker, AnAwaitedSocketCompletes) {
  const RawBackend backend([](Socket& socket, int) { socket.send("re: " + socket.read(4)); });
  const auto task = [&]() -> Task<std::string> {
    asio::ip::tcp::socket socket(co_await asio::this_coro::executor);
    const asio::ip::tcp::endpoint place(asio::ip::address_v4::loopback(), backend.port());
    co_await socket.async_connect(place, asio::use_awaitable);
    co_await asio::async_write(socket, asio::buffer("ping", 4), asio::use_awaitable);
    std::string reply(8, ' ');
    co_await asio::async_read(socket, asio::buffer(reply), asio::use_awaitable);
    co_return reply;
  };
  net::Worker worker("test");
  EXPECT_EQ(await_on(worker, task()), "re: ping");
}

TEST(AsioOnAWorker, AnAwaitedSignalCompletes) {
  net::Worker worker("test");
  asio::signal_set signals(worker.executor(), SIGUSR1);
  std::future<int> signal =
      asio::co_spawn(worker.executor(), signals.async_wait(asio::use_awaitable), asio::use_future);
  let_jobs_run(worker);

  std::raise(SIGUSR1);

  ASSERT_EQ(signal.wait_for(patience), std::future_status::ready);
  EXPECT_EQ(signal.get(), SIGUSR1);
}

TEST(AsioOnAWorker, TakesNoDescriptorUntilTheFirstIoObject) {
  net::Worker worker("test");
  const std::ptrdiff_t before = open_descriptors();

  await_on(worker, asio::post(worker.executor(), asio::use_awaitable));
  EXPECT_EQ(open_descriptors(), before);

  await_on(worker, sleep_for(1ms));
  EXPECT_GT(open_descriptors(), before);
}

TEST(AsioOnAWorker, LeavesTheWorkersOwnSocketsAndTimersWorking) {
  Listener listener;
  Gate timed;
  Gate received;
  std::optional<net::Stream> stream;
  std::optional<net::Timer> timer;
  net::Callback on_timer([&] { timed.open(); });
  net::Callback on_input([&] {
    if (stream->read() == net::Stream::Read::some) received.open();
  });
  net::Worker worker("test");
  asio::co_spawn(worker.executor(), sleep_for(24h), asio::detached);
  let_jobs_run(worker);

  worker.call([&] {
    timer.emplace(on_timer).set_after(10ms);
    stream.emplace(net::SocketAddress(net::Ip::from("127.0.0.1").value(), listener.port()), on_input,
                   net::ReservedFds::may_use);
  });
  EXPECT_TRUE(timed.wait());
  Socket peer = listener.accept();
  peer.send("x");
  EXPECT_TRUE(received.wait());

  worker.call([&] {
    stream.reset();
    timer.reset();
  });
}

/// A coroutine that waits for a day, and tells how it ended.
class OwnedTask : public testing::Test {
 protected:
  Task<> wait_long() {
    const std::shared_ptr<void> frame(nullptr, [this](void*) {
      EXPECT_TRUE(mailbox->is_on_its_worker());
      destroyed.open();
    });
    try {
      co_await sleep_for(24h);
    } catch (const boost::system::system_error& error) {
      woken_by = error.code();
    }
  }

  Gate destroyed;
  boost::system::error_code woken_by;
  net::TaskHandle handle;
  std::unique_ptr<net::Worker> worker = std::make_unique<net::Worker>("test");
  const std::shared_ptr<net::Mailbox> mailbox = worker->mailbox();
};

TEST_F(OwnedTask, ThatIsCancelledResumesWithAnError) {
  worker->call([&] {
    handle.start(wait_long());
    handle.cancel();
  });
  ASSERT_TRUE(destroyed.wait());
  EXPECT_EQ(woken_by, asio::error::operation_aborted);
}

TEST_F(OwnedTask, ThatIsAbandonedIsDestroyedAndNeverResumes) {
  worker->call([&] {
    handle.start(wait_long());
    handle.abandon();
  });
  ASSERT_TRUE(destroyed.wait());
  EXPECT_FALSE(woken_by);
}

TEST_F(OwnedTask, ThatIsDetachedGoesWithItsWorker) {
  worker->call([&] {
    handle.start(wait_long());
    handle.detach();
  });
  let_jobs_run(*worker);
  EXPECT_FALSE(destroyed.is_open());

  worker.reset();

  EXPECT_TRUE(destroyed.is_open());
  EXPECT_FALSE(woken_by);
}

}  // namespace
}  // namespace tidegate::test
