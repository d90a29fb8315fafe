#include "tidegate/net/mailbox.hpp"

#include <sys/eventfd.h>

namespace tidegate::net {

Mailbox::Mailbox(Worker& worker) : worker_(&worker), wakeup_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

bool Mailbox::post(std::function<void()> function) {
  const std::lock_guard lock(mutex_);
  if (worker_ == nullptr) return false;
  push(std::move(function));
  return true;
}

bool Mailbox::post_urgent(std::function<void()> function) {
  const bool is_posted = post(std::move(function));
  if (is_posted) has_urgent_mail_ = true;
  return is_posted;
}

void Mailbox::push(std::function<void()> function) {
  queue_.push_back(std::move(function));
  // The worker looks at the flag before it waits.
  if (!has_mail_.exchange(true) && !is_on_its_worker()) ::eventfd_write(wakeup_.get(), 1);
}

std::vector<std::function<void()>> Mailbox::take() {
  const std::lock_guard lock(mutex_);
  has_urgent_mail_ = false;
  has_mail_ = false;
  return std::exchange(queue_, {});
}

void Mailbox::close() {
  const std::lock_guard lock(mutex_);
  worker_ = nullptr;
  wakeup_.reset();
}

}  // namespace tidegate::net
