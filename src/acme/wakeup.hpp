#pragma once

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>

#include "tidegate/net/task.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::acme {

/// A sleep that something else on the same worker can end.
class Wakeup {
 public:
  /// Ends the sleep that is under way, or else the next one.
  void signal() {
    is_signalled_ = true;
    timer_.cancel();
  }

  Task<> sleep_for(Duration span) {
    boost::system::error_code ignored;
    timer_.expires_after(span);
    if (!is_signalled_)
      co_await timer_.async_wait(boost::asio::redirect_error(boost::asio::use_awaitable, ignored));
    is_signalled_ = false;
  }

 private:
  boost::asio::steady_timer timer_{net::Worker::current().executor()};
  bool is_signalled_ = false;
};

}  // namespace tidegate::acme
