#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tidegate/net/job.hpp"
#include "tidegate/net/task.hpp"
#include "tidegate/net/timer.hpp"

namespace tidegate::net {

/// Is told of a descriptor's epoll events. It only notes them and wakes a job.
class Watcher {
 public:
  virtual void notify(std::uint32_t events) = 0;

 protected:
  ~Watcher() = default;
};

class Worker;

/// A way to a worker that any thread may keep and use, also after the worker has gone.
class Mailbox {
 public:
  explicit Mailbox(Worker& worker) : worker_(&worker) {}

  /// Returns false, and drops the function, if the worker has gone.
  bool post(std::function<void()> function);

 private:
  friend Worker;

  std::mutex mutex_;
  Worker* worker_;
};

/// A thread that runs jobs as their sockets become ready and their timers expire.
class Worker {
 public:
  explicit Worker(std::string thread_name);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Runs what was posted, destroys the locals and joins the thread.
  ~Worker();

  static Worker& current() { return *current_; }

  // For any thread.
  void post(std::function<void()> function) { mailbox_->post(std::move(function)); }
  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }

  /// Runs the function on the worker and waits for it. Never for a thread that serves traffic.
  void call(const std::function<void()>& function);

  // The rest is for the worker's own thread.
  void spawn(Task<> task);
  TimerQueue& timers() { return timers_; }

  /// Starts or changes the watch on a descriptor. Returns false if the kernel refuses.
  bool watch(int fd, std::uint32_t events, Watcher& watcher);
  bool rewatch(int fd, std::uint32_t events, Watcher& watcher);
  /// Must come before the watcher goes. A close ends the watch only if nothing else refers to the file, and a
  /// child process or a reader of /proc may.
  static void unwatch(int fd);

  /// This worker's T, made on first use. Locals are destroyed newest first.
  template <class T>
  static T& local() {
    static constinit thread_local T* instance = nullptr;
    if (instance == nullptr) [[unlikely]] {
      auto made = std::make_shared<T>();
      instance = made.get();
      current().locals_.push_back([made]() mutable {
        made.reset();
        instance = nullptr;
      });
    }
    return *instance;
  }

 private:
  friend Job;
  friend Mailbox;
  struct Loop;

  bool control(int operation, int fd, std::uint32_t events, Watcher* watcher);
  void run_jobs();

  static inline constinit thread_local Worker* current_ = nullptr;

  LinkedList<Job> ready_;
  LinkedList<Job> next_turn_;
  TimerQueue timers_;
  std::vector<std::function<void()>> locals_;
  std::unique_ptr<Loop> loop_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>(*this);
  std::thread thread_;
};

/// How many CPUs this process may use, by its affinity and its cgroup's quota.
std::size_t usable_cpus();

}  // namespace tidegate::net
