#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "tidegate/base/descriptor.hpp"

namespace tidegate::net {

class Worker;

/// A worker's queue of functions. Any thread may keep it and post to it, also after the worker has gone.
class Mailbox {
 public:
  explicit Mailbox(Worker& worker);

  /// Returns false, and drops the function, if the worker is stopping.
  bool post(std::function<void()> function);
  /// The same, but the worker runs its mail after the current job, and not after all that are ready.
  bool post_urgent(std::function<void()> function);
  bool is_on_its_worker() const { return current_ == this; }

 private:
  friend Worker;
  friend class WorkerExecutor;

  bool has_mail() const { return has_mail_.load(std::memory_order_relaxed); }
  bool has_urgent_mail() const { return has_urgent_mail_.load(std::memory_order_relaxed); }
  /// Needs the lock.
  void push(std::function<void()> function);
  std::vector<std::function<void()>> take();
  void close();

  static inline constinit thread_local const Mailbox* current_ = nullptr;

  std::mutex mutex_;
  /// Null once it is closed.
  Worker* worker_;
  std::vector<std::function<void()>> queue_;
  std::atomic<bool> has_mail_ = false;
  std::atomic<bool> has_urgent_mail_ = false;
  /// An eventfd that ends the worker's wait.
  Descriptor wakeup_;
};

}  // namespace tidegate::net
