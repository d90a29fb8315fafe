#pragma once

#include <optional>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace tidegate {

using Executor = boost::asio::io_context::executor_type;

template <class T = void>
using Task = boost::asio::awaitable<T, Executor>;

/// Where one coroutine sleeps until it is told to go on.
class ResumePoint {
 public:
  Task<> wait() {
    return boost::asio::async_initiate<const Token&, void()>(
        [this](Continuation continuation) { continuation_.emplace(std::move(continuation)); }, token);
  }

  /// Runs the sleeper, if there is one, until it next sleeps.
  void resume() {
    if (!continuation_) return;
    Continuation continuation = std::move(*continuation_);
    continuation_.reset();
    continuation();
  }

 private:
  using Token = boost::asio::use_awaitable_t<Executor>;
  using Continuation = boost::asio::async_result<Token, void()>::handler_type;

  static constexpr Token token{};

  std::optional<Continuation> continuation_;
};

}  // namespace tidegate
