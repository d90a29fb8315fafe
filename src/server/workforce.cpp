#include "tidegate/server/workforce.hpp"

namespace tidegate::server {

Workforce::Workforce(std::size_t size, LineWriter& access_writer) : stations_(size) {
  // A line of its own for each count.
  struct alignas(cache_line) Count {
    std::atomic<std::size_t> value = 0;
  };
  for (std::size_t i = 0; i < size; ++i) {
    workers_.push_back(std::make_unique<net::Worker>(fmt::format("worker-{}", i)));
    const auto count = std::make_shared<Count>();
    crew_.members.push_back({workers_.back()->mailbox(), {count, &count->value}});
  }
  for (std::size_t i = 0; i < size; ++i)
    workers_[i]->call([&] { stations_[i] = std::make_unique<Station>(crew_, i, access_writer); });
}

Workforce::~Workforce() {
  for (std::size_t i = 0; i < size(); ++i) workers_[i]->call([&] { stations_[i].reset(); });
}

void Workforce::tell(const std::function<void(Station&)>& command, std::function<void()> done) {
  struct Errand {
    std::atomic<std::size_t> left;
    std::function<void()> done;
  };
  const auto errand = std::make_shared<Errand>();
  errand->left = size();
  errand->done = std::move(done);
  for (std::size_t i = 0; i < size(); ++i) {
    workers_[i]->post([command = command, errand, station = stations_[i].get(),
                       owner = net::Worker::current().mailbox()]() mutable {
      // What the command holds, such as a socket to close, is let go of before it counts as done.
      std::exchange(command, {})(*station);
      if (--errand->left == 0) owner->post(std::move(errand->done));
    });
  }
}

}  // namespace tidegate::server
