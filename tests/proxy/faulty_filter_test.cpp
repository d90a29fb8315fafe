#include <boost/asio/steady_timer.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/json/serialize.hpp>
#include <gmock/gmock.h>

#include "support/pairing.hpp"
#include "support/scripted_filter.hpp"
#include "support/traffic.hpp"
#include "tidegate/http/whole_body.hpp"

namespace tidegate::test {
namespace {

namespace asio = boost::asio;
using filters::Next;
using filters::Verdict;
using testing::HasSubstr;

/// One worker, whose route "all" has the filter behind `cors`, and whose route "healthy" has none.
class FaultyFilter : public testing::TestWithParam<Version> {
 protected:
  void serve(const FilterScript& script, std::string_view timeout = "30s", std::string_view idle = "60s") {
    gateway.emplace(yaml(R"(
      server: {workers: 1}
      upstreams:
        app: {endpoints: ["$1"], breaker: {min_requests: 1}}
      routes:
        - {name: all, upstream: app, timeouts: {response: $3, idle: $4}, filters: [cors, $2]}
        - {name: healthy, match: {path: /healthy}, upstream: app})",
                         backend, scripted(script), timeout, idle));
  }

  Client connect() const { return gateway->client({.version = GetParam()}); }

  /// Gives the cause in the log.
  std::string expect_500(const Request& request = {.method = "PUT", .body = "payload"}) {
    const Reply reply = connect().fetch(request);
    EXPECT_EQ(reply.summary(), "500 internal_error");
    EXPECT_EQ(reply.headers.get("Access-Control-Allow-Origin"), "*");
    EXPECT_TRUE(reply.headers.has("X-Request-Id"));
    return logged_cause(500);
  }

  std::string logged_cause(int status) {
    const boost::json::object line = gateway->access_log().front();
    EXPECT_EQ(line.at("status"), status);
    return boost::json::serialize(line.at("error"));
  }

  void TearDown() override {
    // Several, so that one meets the exchange and the connection that the faulty request left.
    for (int i = 0; i < 3; ++i) EXPECT_EQ(connect().post("/healthy", "fine").summary(), "200 fine");
    EXPECT_EQ(gateway->await_metric(R"(bulkhead_active{upstream="app"})", 0), 0);
  }

  Backend backend{echo()};
  std::optional<TestGateway> gateway;
};

INSTANTIATE_TEST_SUITE_P(Over, FaultyFilter, testing::Values(Version::http1, Version::http2),
                         [](const auto& tested) {
                           return tested.param == Version::http1 ? "http1" : "http2";
                         });

TEST_P(FaultyFilter, ThatThrowsOnTheWayIn) {
  serve({.on_request = [](http::Exchange&) -> Verdict { throw std::runtime_error("boom"); }});
  EXPECT_THAT(expect_500(), HasSubstr("scripted threw: boom"));
}

TEST_P(FaultyFilter, ThatThrowsOnTheWayOut) {
  serve({.on_response = [](http::Exchange&) { throw 7; }});
  EXPECT_THAT(expect_500(), HasSubstr("scripted threw"));
}

TEST_P(FaultyFilter, ThatThrowsWhileItHoldsTheReply) {
  serve({.handle = [](http::Exchange& exchange, Next next) -> Task<> {
    co_await next();
    const http::BodyPtr held = std::move(exchange.response.body);
    throw std::runtime_error("boom");
  }});
  EXPECT_THAT(expect_500(), HasSubstr("boom"));
}

TEST_P(FaultyFilter, ThatPutsALineBreakInAHeader) {
  serve({.on_request = [](http::Exchange& exchange) {
    exchange.request.headers.set("Authorization", "Bearer a\r\nX-Extra: 1");
    return Verdict::pass;
  }});
  EXPECT_THAT(expect_500(), HasSubstr("the value for Authorization holds a control character"));
  EXPECT_EQ(backend.count(), 0);
}

TEST_P(FaultyFilter, ThatRepliesAndThenPassesHasReplied) {
  serve({.on_request = [](http::Exchange& exchange) {
    exchange.reply(403, "no");
    return Verdict::pass;
  }});
  EXPECT_EQ(connect().get().summary(), "403 no");
  EXPECT_EQ(backend.count(), 0);
}

TEST_P(FaultyFilter, ThatLeavesNoResponse) {
  serve({.handle = [](http::Exchange&, Next) -> Task<> { co_return; }});
  EXPECT_THAT(expect_500(), HasSubstr("scripted left no response"));
}

TEST_P(FaultyFilter, ThatCallsTheRestForEver) {
  serve({.handle = [](http::Exchange&, Next next) -> Task<> {
    while (true) co_await next();
  }});
  EXPECT_THAT(expect_500(), HasSubstr("over 16 times"));
  EXPECT_EQ(backend.count(), Next::max_calls);
}

TEST_P(FaultyFilter, ThatRepeatsABodyOfWhichNoCopyWasKept) {
  serve({.handle = [](http::Exchange& exchange, Next next) -> Task<> {
    co_await next();
    co_await http::read_response_body(exchange, 100);
    co_await next();
  }});
  EXPECT_THAT(expect_500({.method = "POST", .body = "payload"}), HasSubstr("no copy was kept"));
  EXPECT_EQ(backend.count(), 1);
}

TEST_P(FaultyFilter, ThatDropsTheRequestsBody) {
  serve({.on_request = [](http::Exchange& exchange) {
    exchange.request.body.reset();
    return Verdict::pass;
  }});
  EXPECT_THAT(expect_500(), HasSubstr("dropped the body"));

  Call chunked = connect().open({.method = "POST"});
  chunked.send("payload");
  EXPECT_EQ(chunked.reply().summary(), "500 internal_error");
  EXPECT_EQ(backend.count(), 0);
}

TEST_P(FaultyFilter, ThatDropsTheRepliesBody) {
  serve({.on_response = [](http::Exchange& exchange) { exchange.response.body.reset(); }});
  EXPECT_THAT(expect_500(), HasSubstr("scripted dropped the body"));

  backend.set_handler(
      [](Exchange& exchange) { exchange.send_head(200) && exchange.send("chunked") && exchange.finish(); });
  EXPECT_EQ(connect().get().summary(), "500 internal_error");
  backend.set_handler(echo());
}

TEST_P(FaultyFilter, ThatLeavesAWrongContentLength) {
  serve({.on_response = [](http::Exchange& exchange) {
    exchange.response.headers.set("Content-Length", "2");
  }});
  EXPECT_THAT(expect_500(), HasSubstr("Content-Length"));
}

TEST_P(FaultyFilter, ThatKeepsPartOfTheRequestsBody) {
  serve({.handle = [](http::Exchange& exchange, Next next) -> Task<> {
    co_await http::read_request_body(exchange, 100);
    exchange.request.body->consume(3);
    co_await next();
  }});
  EXPECT_THAT(expect_500(), HasSubstr("announced length"));
}

TEST_P(FaultyFilter, WhoseBodyThrowsAfterTheHeadHasLeft) {
  struct Throwing final : http::BodyWrapper {
    using BodyWrapper::BodyWrapper;
    http::Piece peek(net::Job& /*reader*/) override { throw std::runtime_error("boom"); }
  };
  serve({.on_response = [](http::Exchange& exchange) {
    exchange.response.body = http::make_body<Throwing>(std::move(exchange.response.body));
  }});

  EXPECT_FALSE(connect().post("/", "payload").complete);

  EXPECT_THAT(logged_cause(200), HasSubstr("boom"));
}

struct SilentBody final : http::BodyWrapper {
  using BodyWrapper::BodyWrapper;
  http::Piece peek(net::Job& /*reader*/) override { return {}; }
};

TEST_P(FaultyFilter, WhoseRequestBodyWaitsForEver) {
  serve({.on_request =
             [](http::Exchange& exchange) {
               exchange.request.body = http::make_body<SilentBody>(std::move(exchange.request.body));
               return Verdict::pass;
             }},
        "30s", "100ms");
  EXPECT_THAT(expect_500(), HasSubstr("body gave nothing for 100ms"));
}

TEST_P(FaultyFilter, WhoseReplyBodyWaitsForEver) {
  serve({.on_response =
             [](http::Exchange& exchange) {
               exchange.response.body = http::make_body<SilentBody>(std::move(exchange.response.body));
             }},
        "30s", "500ms");

  EXPECT_FALSE(connect().post("/", "payload").complete);

  EXPECT_THAT(logged_cause(200), HasSubstr("nothing for 500ms"));
  EXPECT_EQ(gateway->metric(R"(breaker_state{upstream="app",state="closed"})"), 1);
}

TEST_P(FaultyFilter, ThatWaitsForEverOnTheExchange) {
  serve({.on_request_async = [](http::Exchange& exchange) -> Task<Verdict> {
          while (true) co_await exchange.wait(net::now() + 10ms);
        }},
        "100ms");
  EXPECT_THAT(expect_500(), HasSubstr("scripted was still waiting after 100ms"));
}

Task<> await_asio_timer() {
  asio::steady_timer timer(co_await asio::this_coro::executor, 24h);
  co_await timer.async_wait(asio::use_awaitable);
}

TEST_P(FaultyFilter, ThatWaitsForEverOnAsio) {
  serve({.handle = [](http::Exchange&, Next) { return await_asio_timer(); }}, "100ms");
  EXPECT_THAT(expect_500(), HasSubstr("still waiting"));
  EXPECT_EQ(connect().get().summary(), "500 internal_error");
}

TEST_P(FaultyFilter, ThatWaitsAgainEachTimeItIsCancelled) {
  serve({.handle = [](http::Exchange&, Next) -> Task<> {
          for (int cancellations = 0;;) {
            try {
              co_await await_asio_timer();
            } catch (...) {
              EXPECT_LE(++cancellations, 2);
            }
          }
        }},
        "100ms");
  EXPECT_EQ(connect().get().summary(), "500 internal_error");
}

TEST_P(FaultyFilter, ThatAwaitsAnOperationWhichLosesItsHandler) {
  serve({.handle =
             [](http::Exchange&, Next) {
               return asio::async_initiate<const asio::use_awaitable_t<>&, void()>([](auto /*handler*/) {},
                                                                                   asio::use_awaitable);
             }},
        "100ms");

  EXPECT_EQ(connect().get().summary(), "500 internal_error");
}

/// Holds both bodies over a wait that takes no notice of a cancellation.
struct DeafWait {
  Task<> handle(http::Exchange& exchange, Next next) {
    const std::shared_ptr<void> frame(nullptr, [this](void*) { destroyed.open(); });
    co_await next();
    const http::BodyPtr request_body = std::move(exchange.request.body);
    exchange.state_of<std::string>(this) = "text that is too long for a small string";
    const std::string& state = exchange.state_of<std::string>(this);
    const std::shared_ptr<void> reads_state(nullptr, [&](void*) { state_size = state.size(); });
    const auto keep = [this](auto handler) {
      complete = [held = std::make_shared<decltype(handler)>(std::move(handler))] {
        asio::post(std::move(*held));
      };
      waiting.open();
    };
    co_await asio::async_initiate<const asio::use_awaitable_t<>&, void()>(keep, asio::use_awaitable);
    resumed = true;
  }

  void expect_destroyed_and_never_resumed() {
    ASSERT_TRUE(waiting.wait());
    complete();
    ASSERT_TRUE(destroyed.wait());
    EXPECT_FALSE(resumed);
    EXPECT_EQ(state_size, 40);
  }

  std::function<void()> complete;
  Gate waiting;
  Gate destroyed;
  std::size_t state_size = 0;
  bool resumed = false;
};

TEST_P(FaultyFilter, ThatCannotBeCancelledIsAbandonedAtItsTimeout) {
  DeafWait filter;
  serve({.handle = std::bind_front(&DeafWait::handle, &filter)}, "2s");

  EXPECT_EQ(connect().post("/", "payload").summary(), "500 internal_error");

  EXPECT_THAT(logged_cause(500), HasSubstr("still waiting"));
  filter.expect_destroyed_and_never_resumed();
}

TEST_P(FaultyFilter, ThatCannotBeCancelledIsAbandonedWhenItsClientLeaves) {
  DeafWait filter;
  serve({.handle = std::bind_front(&DeafWait::handle, &filter)});
  Call call = connect().start({.method = "POST", .body = "payload"});
  ASSERT_TRUE(filter.waiting.wait());

  call.cancel();

  logged_cause(499);
  EXPECT_EQ(gateway->await_metric(R"(bulkhead_active{upstream="app"})", 0), 0);
  filter.expect_destroyed_and_never_resumed();
}

TEST(WaitingFilter, MayAwaitAsioOnEveryWorker) {
  const TestGateway gateway(respond_behind(wrapping([](http::Exchange&, Next next) -> Task<> {
    asio::steady_timer timer(co_await asio::this_coro::executor, 1ms);
    co_await timer.async_wait(asio::use_awaitable);
    co_await next();
  })));
  std::vector<Call> calls = start_calls(gateway, 20);

  EXPECT_EQ(tally(calls), (Tally{{"200 ok", 20}}));
}

TEST(WaitingFilter, IsNotChargedForTheTimeThatTheRestTakes) {
  Gate gate;
  Backend backend([&](Exchange& exchange) {
    exchange.send_head(200) && exchange.wait(gate) && exchange.send("cat") && exchange.finish();
  });
  const TestGateway gateway(
      proxy_to(backend, "timeouts: {response: 1s}", "filters: [" + replace_text("from: cat, to: dog") + "]"));
  Call call = gateway.start();
  ASSERT_TRUE(backend.await(1));

  ASSERT_TRUE(stays([&] { return backend.abandoned() == 0; }, 1300ms));
  gate.open();

  EXPECT_EQ(call.reply().summary(), "200 dog");
}

TEST(WaitingFilter, DoesNotHoldUpAStop) {
  Gate waiting;
  Gate destroyed;
  std::optional<TestGateway> gateway(respond_behind(wrapping([&](http::Exchange&, Next) -> Task<> {
    const std::shared_ptr<void> frame(nullptr, [&](void*) { destroyed.open(); });
    waiting.open();
    co_await await_asio_timer();
  })));
  const Call call = gateway->start();
  ASSERT_TRUE(waiting.wait());

  gateway.reset();

  EXPECT_TRUE(destroyed.is_open());
}

}  // namespace
}  // namespace tidegate::test
