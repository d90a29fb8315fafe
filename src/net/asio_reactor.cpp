#include "asio_reactor.hpp"

#include <chrono>

namespace tidegate::net {

AsioReactor::AsioReactor(int worker_epoll) : worker_epoll_(*this, worker_epoll) {}

AsioReactor::~AsioReactor() {
  worker_epoll_.release();
}

void AsioReactor::wait(int timeout_ms) {
  // It stops whenever it runs out of work.
  restart();
  if (!std::exchange(watches_worker_, true))
    worker_epoll_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                             [this](const boost::system::error_code&) { watches_worker_ = false; });
  if (timeout_ms < 0) run_one();
  if (timeout_ms > 0) run_one_for(std::chrono::milliseconds(timeout_ms));
  poll();
}

}  // namespace tidegate::net
