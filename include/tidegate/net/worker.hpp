#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <boost/asio/any_io_executor.hpp>

#include "tidegate/base/descriptor.hpp"
#include "tidegate/net/job.hpp"
#include "tidegate/net/mailbox.hpp"
#include "tidegate/net/timer.hpp"

namespace tidegate::net {

/// Receives a descriptor's epoll events. It only records them and wakes a job.
class Watcher {
 public:
  virtual void notify(std::uint32_t events) = 0;

 protected:
  ~Watcher() = default;
};

class AsioReactor;

/// A thread that runs jobs as their sockets become ready and their timers expire, and an Asio executor.
///
/// Sockets on the request path are watched edge-triggered in one epoll set, and read directly. From the first
/// Asio I/O object that is made on a worker, Asio waits for both.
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

  /// For Asio's timers, sockets and co_spawn. What is made with it must go before the worker does.
  boost::asio::any_io_executor executor() const;
  /// Runs the function on the worker and waits for it. Never for a thread that serves traffic.
  void call(const std::function<void()>& function);

  // The rest is for the worker's own thread.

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
  friend class WorkerExecutor;

  bool control(int operation, int fd, std::uint32_t events, Watcher* watcher);
  void run();
  void wait(int timeout_ms);
  void run_mail();
  void run_jobs();
  void destroy_locals();
  void shut_down();

  static inline constinit thread_local Worker* current_ = nullptr;

  LinkedList<Job> ready_;
  LinkedList<Job> next_turn_;
  TimerQueue timers_;
  std::vector<std::function<void()>> locals_;
  Descriptor epoll_;
  /// Null until an Asio I/O object is made. Any thread may set it, under the mailbox's lock.
  std::unique_ptr<AsioReactor> asio_;
  bool waits_in_asio_ = false;
  bool is_waiting_ = false;
  bool stopping_ = false;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>(*this);
  std::thread thread_;
};

/// How many CPUs this process may use, by its affinity and its cgroup's quota.
std::size_t usable_cpus();

}  // namespace tidegate::net
