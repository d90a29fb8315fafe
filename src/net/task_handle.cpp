#include "tidegate/net/task_handle.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>

#include "tidegate/base/exception.hpp"
#include "tidegate/base/log.hpp"
#include "tidegate/net/worker.hpp"
#include "worker_executor.hpp"

namespace tidegate::net {

namespace asio = boost::asio;

struct TaskHandle::State {
  std::shared_ptr<WorkerExecutor::Scope> scope =
      std::make_shared<WorkerExecutor::Scope>(WorkerExecutor::Scope{Worker::current().mailbox()});
  asio::cancellation_signal cancellation;
  bool ended = false;
};

void TaskHandle::start(Task<> task) {
  abandon();
  state_ = std::make_shared<State>();
  // The coroutine keeps the state, whose signal it listens to.
  const auto on_end = [state = state_](const std::exception_ptr& thrown) {
    state->ended = true;
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (...) {
      log::error("{}", describe_current_exception("a background task"));
    }
  };
  asio::co_spawn(asio::any_io_executor(WorkerExecutor(state_->scope)), std::move(task),
                 asio::bind_cancellation_slot(state_->cancellation.slot(), on_end));
}

void TaskHandle::cancel() {
  if (state_ && !state_->ended) state_->cancellation.emit(asio::cancellation_type::terminal);
}

void TaskHandle::abandon() {
  if (!state_) return;
  cancel();
  std::exchange(state_, {})->scope->abandoned = true;
}

}  // namespace tidegate::net
