#pragma once

#include <functional>
#include <utility>

#include <boost/intrusive/list.hpp>

#include "tidegate/base/time.hpp"

namespace tidegate::net {

/// A list whose elements leave it when they are destroyed.
template <class Tag>
using Link = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                              boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <class T, class Tag = T>
using LinkedList = boost::intrusive::list<T, boost::intrusive::base_hook<Link<Tag>>,
                                          boost::intrusive::constant_time_size<false>>;

/// When this thread's worker last woke. Reading it costs no system call.
inline constinit thread_local Time cached_now{};
inline Time now() {
  return cached_now;
}

class Job;

/// Remembers a job to wake, and forgets it if the job goes first.
class Waiter : public Link<Waiter> {
 public:
  void set(Job& job);
  void wake();

 private:
  Job* job_ = nullptr;
};

/// Something on a worker that looks at its state when woken, and does what it can. A needless wake is
/// harmless.
class Job : public Link<Job> {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  virtual void run() = 0;

  /// Runs it once the current job has returned.
  void wake();

  /// Runs it after the next poll of the sockets, so that a busy job shares the worker.
  void wake_next_turn();

 protected:
  void cancel_wake() { Link<Job>::unlink(); }

 private:
  friend Waiter;
  LinkedList<Waiter> waiters_;
};

inline void Waiter::set(Job& job) {
  unlink();
  job_ = &job;
  job.waiters_.push_back(*this);
}

inline void Waiter::wake() {
  if (!is_linked()) return;
  unlink();
  job_->wake();
}

class Callback final : public Job {
 public:
  explicit Callback(std::function<void()> function) : function_(std::move(function)) {}
  void run() override { function_(); }

 private:
  std::function<void()> function_;
};

}  // namespace tidegate::net
