#include "tidegate/net/blocking_pool.hpp"

#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

#include <pthread.h>

namespace tidegate::net {

struct BlockingPool::Queue {
  std::function<void()> take() {
    const std::lock_guard lock(mutex);
    if (waiting.empty()) {
      --threads;
      return {};
    }
    auto work = std::move(waiting.front());
    waiting.pop_front();
    return work;
  }

  const char* thread_name = nullptr;
  std::size_t max_threads = 0;
  std::size_t max_queued = 0;
  std::mutex mutex;
  std::deque<std::function<void()>> waiting;
  std::size_t threads = 0;
};

BlockingPool::BlockingPool(const char* thread_name, std::size_t max_threads, std::size_t max_queued)
    : queue_(std::make_shared<Queue>()) {
  queue_->thread_name = thread_name;
  queue_->max_threads = max_threads;
  queue_->max_queued = max_queued;
}

BlockingPool::~BlockingPool() {
  const std::lock_guard lock(queue_->mutex);
  queue_->waiting.clear();
}

bool BlockingPool::submit(std::function<void()> work) {
  const std::lock_guard lock(queue_->mutex);
  if (queue_->waiting.size() >= queue_->max_queued) return false;
  if (queue_->threads < queue_->max_threads) {
    try {
      std::thread([queue = queue_] {
        ::pthread_setname_np(::pthread_self(), queue->thread_name);
        while (const auto next = queue->take()) next();
      }).detach();
      ++queue_->threads;
    } catch (const std::system_error&) {
      if (queue_->threads == 0) return false;
    }
  }
  queue_->waiting.push_back(std::move(work));
  return true;
}

}  // namespace tidegate::net
