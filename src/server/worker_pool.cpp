#include "tidegate/server/worker_pool.hpp"

#include "tidegate/base/sharded.hpp"

namespace tidegate::server {

WorkerPool::WorkerPool(std::size_t size, telemetry::Sinks& sinks) : handlers_(size) {
  for (std::size_t i = 0; i < size; ++i) {
    workers_.push_back(std::make_unique<net::Worker>(fmt::format("worker-{}", i)));

    balancer_.members.push_back({workers_.back()->mailbox(), std::make_shared<http::ConnectionCount>()});
  }
  for (std::size_t i = 0; i < size; ++i) {
    workers_[i]->call([&] {
      // By first use, another thread's turn could come between two workers, and give both the same shard.
      thread_shard() = i % shard_count();
      handlers_[i] = std::make_unique<ConnectionHandler>(balancer_, i, sinks);
    });
  }
}

WorkerPool::~WorkerPool() {
  for (std::size_t i = 0; i < size(); ++i) workers_[i]->call([&] { handlers_[i].reset(); });
}

void WorkerPool::post_to_all(const std::function<void(ConnectionHandler&)>& command,
                             std::function<void()> done) {
  struct Broadcast {
    std::atomic<std::size_t> left;
    std::function<void()> done;
  };
  const auto broadcast = std::make_shared<Broadcast>();
  broadcast->left = size();
  broadcast->done = std::move(done);
  for (std::size_t i = 0; i < size(); ++i) {
    workers_[i]->post([command = command, broadcast, handler = handlers_[i].get(),
                       owner = net::Worker::current().mailbox()]() mutable {
      // What the command holds, such as a socket to close, is released before it counts as done.
      std::exchange(command, {})(*handler);
      if (--broadcast->left == 0) owner->post(std::move(broadcast->done));
    });
  }
}

}  // namespace tidegate::server
