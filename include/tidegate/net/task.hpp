#pragma once

#include <optional>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace tidegate {

/// Asio's own coroutine type, so any of Asio's operations can be awaited in it.
template <class T = void>
using Task = boost::asio::awaitable<T>;

/// Where one coroutine is suspended until it is resumed by hand, with no trip through its executor.
class ResumePoint {
 public:
  Task<> wait() {
    return boost::asio::async_initiate<const Token&, void()>(
        [this](Continuation continuation) { continuation_.emplace(std::move(continuation)); },
        boost::asio::use_awaitable);
  }

  bool is_waiting() const { return continuation_.has_value(); }

  /// Runs the coroutine, if there is one, until it next suspends.
  void resume() {
    if (!continuation_) return;
    Continuation continuation = std::move(*continuation_);
    continuation_.reset();
    continuation();
  }

 private:
  using Token = boost::asio::use_awaitable_t<>;
  using Continuation = boost::asio::async_result<Token, void()>::handler_type;

  std::optional<Continuation> continuation_;
};

}  // namespace tidegate
