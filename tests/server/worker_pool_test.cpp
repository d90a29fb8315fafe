#include "tidegate/server/worker_pool.hpp"

#include <future>
#include <mutex>
#include <set>

#include <gtest/gtest.h>

#include "tidegate/base/sharded.hpp"
#include "tidegate/telemetry/sinks.hpp"

namespace tidegate::server {
namespace {

TEST(WorkerPool, GivesEachWorkerItsOwnShardWhateverOtherThreadsTake) {
  telemetry::Sinks sinks{LineWriter("access-log")};
  std::promise<void> done;
  net::Worker owner("owner");
  WorkerPool pool(shard_count(), sinks);
  std::mutex mutex;
  std::set<std::size_t> shards;
  const auto note_shard = [&](ConnectionHandler&) {
    const std::lock_guard lock(mutex);
    shards.insert(thread_shard());
    for (std::size_t other = 1; other < shard_count(); ++other) next_shard();
  };
  owner.call([&] { pool.post_to_all(note_shard, [&] { done.set_value(); }); });
  done.get_future().wait();

  EXPECT_EQ(shards.size(), shard_count());
}

}  // namespace
}  // namespace tidegate::server
