#pragma once

#include <atomic>
#include <mutex>

#include "tidegate/net/lifetime.hpp"

namespace tidegate::net {

/// Lets any thread wake jobs on any workers. It holds no value: subscribe first, then test the condition, and
/// test it again on each wake.
class Event {
 public:
  /// While it lasts, each `notify` is followed by a wake of the job. It lives on the job's worker, and must
  /// not outlive the event.
  class Subscription : public Link<Subscription> {
   public:
    Subscription(const Event& event, Job& job);
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription();

   private:
    friend Event;

    void deliver();

    const Event& event_;
    Job& job_;
    /// The worker keeps it.
    Mailbox& mailbox_ = *Worker::current().mailbox();
    /// Keeps the mailbox to one entry, however often the event fires.
    std::atomic<bool> is_posted_ = false;
    Lifetime lifetime_;
  };

  void notify();

 private:
  mutable std::mutex mutex_;
  mutable LinkedList<Subscription> subscriptions_;
};

}  // namespace tidegate::net
