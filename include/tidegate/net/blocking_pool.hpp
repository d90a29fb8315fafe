#pragma once

#include <functional>
#include <memory>

namespace tidegate::net {

/// Runs work that blocks on threads that exist only while there is some. Nothing waits for them, not even
/// the destructor, so the work must own all that it uses.
class BlockingPool {
 public:
  BlockingPool(const char* thread_name, std::size_t max_threads, std::size_t max_queued);
  BlockingPool(const BlockingPool&) = delete;
  BlockingPool& operator=(const BlockingPool&) = delete;
  ~BlockingPool();

  /// Returns false if the queue is full.
  bool submit(std::function<void()> work);

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
};

}  // namespace tidegate::net
