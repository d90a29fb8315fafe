#pragma once

#include <memory>

#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>

#include "tidegate/net/mailbox.hpp"

namespace tidegate::net {

/// The Asio executor that runs functions on a worker.
class WorkerExecutor {
 public:
  /// What the executor's copies share.
  struct Scope {
    std::shared_ptr<Mailbox> mailbox;
    /// Once set, functions are destroyed instead of run. For the worker's own thread.
    bool abandoned = false;
  };

  explicit WorkerExecutor(std::shared_ptr<Scope> scope) : scope_(std::move(scope)) {}

  bool operator==(const WorkerExecutor&) const noexcept = default;

  /// Asio asks for this only to make an I/O object.
  boost::asio::execution_context& query(boost::asio::execution::context_t) const;
  WorkerExecutor require(boost::asio::execution::blocking_t::never_t) const {
    WorkerExecutor posting = *this;
    posting.always_posts_ = true;
    return posting;
  }

  template <class Function>
  void execute(Function function) const {
    if (may_run_now()) return function();
    // A std::function must be copyable, and Asio's handlers are not.
    post([scope = scope_, held = std::make_shared<Function>(std::move(function))] {
      if (!scope->abandoned) (*held)();
    });
  }

 private:
  bool may_run_now() const;
  void post(std::function<void()> function) const;

  std::shared_ptr<Scope> scope_;
  bool always_posts_ = false;
};

}  // namespace tidegate::net
