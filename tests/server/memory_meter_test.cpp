#include "tidegate/server/memory_meter.hpp"

#include <gmock/gmock.h>

#include "support/files.hpp"
#include "support/socket.hpp"
#include "support/wait.hpp"

namespace tidegate::server {
namespace {

class MemoryOfASystem : public testing::Test {
 protected:
  MemoryOfASystem() { root.write("proc/self/statm", "9000 300 200 1 0 50 0\n"); }

  std::uint64_t limit() const {
    return MemoryMeter(root.path()).system_limit().value_or(MemoryLimit()).bytes;
  }

  test::TempDir root;
};

TEST_F(MemoryOfASystem, HasNoLimitAndCountsNoSocketsOutsideACgroup) {
  const MemoryMeter meter(root.path());
  EXPECT_EQ(meter.resident_bytes(), 300 * ::getpagesize());
  EXPECT_FALSE(meter.counts_sockets());
  EXPECT_EQ(limit(), 0);
}

TEST_F(MemoryOfASystem, TakesTheTightestLimitOfAV2CgroupAndItsParentsAndFollowsIt) {
  root.write("proc/self/cgroup", "0::/pods/gateway\n");
  root.write("sys/fs/cgroup/pods/gateway/memory.max", "max\n");
  EXPECT_EQ(limit(), 0);
  root.write("sys/fs/cgroup/pods/memory.max", "3000\n");
  const MemoryMeter meter(root.path());
  EXPECT_EQ(meter.system_limit().value().bytes, 3000);
  EXPECT_EQ(meter.system_limit().value().source, "cgroup");
  root.write("sys/fs/cgroup/pods/gateway/memory.max", "2000\n");
  EXPECT_EQ(meter.system_limit().value().bytes, 2000);
  root.write("sys/fs/cgroup/pods/gateway/memory.high", "1000\n");
  EXPECT_EQ(limit(), 1000);
}

TEST_F(MemoryOfASystem, FindsAV1LimitThatAContainerHasAtItsRoot) {
  root.write("proc/self/cgroup", "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/\n");
  root.write("sys/fs/cgroup/memory/memory.stat", "cache 5\nrss 7\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(limit(), 0);
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n");
  EXPECT_EQ(limit(), 4000);
  EXPECT_FALSE(MemoryMeter(root.path()).counts_sockets());
}

TEST_F(MemoryOfASystem, CountsSocketsWhereItsCgroupDoesAndKnowsWhichAreItsOwn) {
  root.write("proc/self/cgroup", "0::/gateway\n");
  root.write("proc/self/status", test::read_file("/proc/self/status"));
  root.write("sys/fs/cgroup/gateway/memory.stat", "anon 1\nfile 2\nsock 8192\nvmalloc 0\n");
  root.write("sys/fs/cgroup/memory.stat", "anon 1\nfile 2\nsock 99999\n");
  const MemoryMeter meter(root.path());
  EXPECT_EQ(meter.cgroup_socket_bytes(), 8192);

  test::Listener listener;
  test::Socket sender = test::Socket::connect(listener.port());
  const test::Socket receiver = listener.accept();
  const std::uint64_t before = meter.own_socket_bytes();
  sender.send(std::string(50'000, 'x'));
  EXPECT_TRUE(test::eventually([&] { return meter.own_socket_bytes() >= before + 50'000; }));
}

}  // namespace
}  // namespace tidegate::server
