#include "tidegate/net/stream.hpp"

#include <array>
#include <atomic>
#include <optional>
#include <utility>

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/wait.hpp"

namespace tidegate::test {

namespace {

struct SocketPair {
  SocketPair() {
    std::array<int, 2> ends{-1, -1};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()), 0);
    local.reset(ends[0]);
    peer.reset(ends[1]);
  }

  Descriptor local;
  Descriptor peer;
};

TEST(ClosedStream, GetsNoEventsWhileItsSocketIsStillOpenElsewhere) {
  SocketPair first;
  SocketPair second;
  const Descriptor held_elsewhere(::dup(first.local.get()));
  // The second stream takes the first one's address, and so any event that is left for it.
  std::optional<net::Stream> stream;
  std::atomic<bool> woken = false;
  net::Callback owner([&] { woken = true; });
  net::Worker worker("test");
  worker.call([&] {
    stream.emplace(std::move(first.local), owner);
    stream.emplace(std::move(second.local), owner);
    first.peer.reset();
    EXPECT_EQ(::write(second.peer.get(), "x", 1), 1);
  });

  EXPECT_TRUE(eventually([&] { return woken.load(); }));
  worker.call([&] {
    EXPECT_FALSE(stream->peer_closed());
    stream.reset();
  });
}

}  // namespace

}  // namespace tidegate::test
