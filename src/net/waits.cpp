#include "tidegate/net/waits.hpp"

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>

#include "tidegate/net/lifetime.hpp"

namespace tidegate::net {

namespace asio = boost::asio;

Task<> sleep_for(Duration span) {
  asio::steady_timer timer(co_await asio::this_coro::executor, span);
  co_await timer.async_wait(asio::use_awaitable);
}

Task<> run_on(BlockingPool& pool, std::function<void()> work) {
  // The pool's thread holds no part of the coroutine, which may be destroyed first.
  asio::steady_timer ended(co_await asio::this_coro::executor, never);
  bool has_ended = false;
  std::optional<std::string> fault;
  const Lifetime lifetime;
  const auto report = lifetime.guard_and_post([&](std::optional<std::string> thrown) {
    has_ended = true;
    fault = std::move(thrown);
    ended.cancel();
  });
  const bool submitted = pool.submit([work = std::move(work), report] {
    std::optional<std::string> thrown;
    try {
      work();
    } catch (const std::exception& error) {
      thrown = error.what();
    }
    report(std::move(thrown));
  });
  if (!submitted) throw std::runtime_error("too much background work is waiting");
  boost::system::error_code cancelled;
  co_await ended.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
  if (!has_ended) throw boost::system::system_error(cancelled);
  if (fault) throw std::runtime_error(*fault);
}

}  // namespace tidegate::net
