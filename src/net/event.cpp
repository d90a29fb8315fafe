#include "tidegate/net/event.hpp"

namespace tidegate::net {

Event::Subscription::Subscription(const Event& event, Job& job) : event_(event), job_(job) {
  const std::lock_guard lock(event_.mutex_);
  event_.subscriptions_.push_back(*this);
}

Event::Subscription::~Subscription() {
  const std::lock_guard lock(event_.mutex_);
  unlink();
}

void Event::Subscription::deliver() {
  if (mailbox_.is_on_its_worker()) return job_.wake();
  if (is_posted_.exchange(true)) return;
  mailbox_.post(lifetime_.guard([this] {
    // An exchange, so that the job sees what was written before a notify that posted nothing.
    is_posted_.exchange(false);
    job_.wake();
  }));
}

void Event::notify() {
  const std::lock_guard lock(mutex_);
  for (Subscription& subscription : subscriptions_) subscription.deliver();
}

}  // namespace tidegate::net
