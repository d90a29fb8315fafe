#pragma once

#include <memory>

#include "tidegate/net/task.hpp"

namespace tidegate::net {

/// Owns a coroutine that runs on the calling worker. Once the handle has gone, the coroutine never runs
/// again, so it may refer to the handle's owner.
class TaskHandle {
 public:
  TaskHandle() = default;
  TaskHandle(const TaskHandle&) = delete;
  TaskHandle& operator=(const TaskHandle&) = delete;
  ~TaskHandle() { abandon(); }

  /// Runs the task until it first suspends, and abandons the one before. An exception that leaves it is
  /// logged.
  void start(Task<> task);
  /// Cancels the Asio operation that it awaits, which then throws, as each later co_await does.
  void cancel();
  /// Cancels it, and has its frames destroyed instead of resumed, once that operation has ended.
  void abandon();
  /// Lets it run on with no owner.
  void detach() { state_.reset(); }

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace tidegate::net
