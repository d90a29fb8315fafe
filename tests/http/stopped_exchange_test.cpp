#include <gtest/gtest.h>

#include "support/wait.hpp"
#include "tidegate/http/fetch.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::http {
namespace {

struct DeafHandler final : Handler {
  static constexpr int most_waits = 1000;

  Task<> handle(Exchange& exchange) override {
    while (++waits < most_waits) co_await exchange.wait();
    exchange.reply(200);
  }

  void finished(Exchange& exchange) override { reason = exchange.failure.reason; }

  int waits = 0;
  Reason reason = Reason::none;
};

TEST(StoppedExchange, EndsAHandlerThatGoesOnWaiting) {
  DeafHandler handler;
  net::Worker("test").call([&] {
    Fetch fetch;
    fetch.start(handler, {1h, 0}, [] {});
  });

  EXPECT_EQ(handler.waits, 2);
  EXPECT_EQ(handler.reason, Reason::client_closed);
}

}  // namespace
}  // namespace tidegate::http
