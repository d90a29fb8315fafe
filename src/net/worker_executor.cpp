#include "worker_executor.hpp"

#include "asio_reactor.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::net {

boost::asio::execution_context& WorkerExecutor::query(boost::asio::execution::context_t) const {
  Mailbox& mailbox = *scope_->mailbox;
  const std::lock_guard lock(mailbox.mutex_);
  Worker* const worker = mailbox.is_on_its_worker() ? &Worker::current() : mailbox.worker_;
  if (worker == nullptr) throw std::logic_error("the worker has stopped");
  if (!worker->asio_) {
    worker->asio_ = std::make_unique<AsioReactor>(worker->epoll_.get());
    mailbox.push([worker] { worker->waits_in_asio_ = true; });
  }
  return *worker->asio_;
}

bool WorkerExecutor::may_run_now() const {
  // Inside the wait, the worker's clock is stale.
  return !always_posts_ && scope_->mailbox->is_on_its_worker() && !scope_->abandoned &&
         !Worker::current().is_waiting_;
}

void WorkerExecutor::post(std::function<void()> function) const {
  Mailbox& mailbox = *scope_->mailbox;
  const std::lock_guard lock(mailbox.mutex_);
  // Asio destroys a coroutine through a post, so a worker that is stopping still takes its own.
  if (mailbox.worker_ != nullptr || mailbox.is_on_its_worker()) mailbox.push(std::move(function));
}

}  // namespace tidegate::net
