#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/pairing.hpp"
#include "support/scripted_filter.hpp"
#include "support/traffic.hpp"
#include "tidegate/http/whole_body.hpp"

namespace tidegate::test {
namespace {

using filters::Next;
using filters::Verdict;

using Layers = PairingTest;
INSTANTIATE_TEST_SUITE_P(Over, Layers,
                         testing::Values(Pairing{Version::http1, Version::http1, false},
                                         Pairing{Version::http2, Version::http2, false}),
                         testing::PrintToStringParamName());

std::string listing(const std::vector<std::string>& entries) {
  return fmt::format("filters: [{}]", fmt::join(entries, ", "));
}

Task<> again_after_401(http::Exchange& exchange, Next next) {
  const http::SavedHead saved(exchange.request);
  co_await next();
  if (exchange.response.status != 401 || !next.can_repeat()) co_return;
  saved.restore(exchange.request);
  exchange.request.headers.set("Authorization", std::string("Bearer fresh"));
  co_await next();
}

TEST_P(Layers, TheManualsFilterEditsAReplyAndKeepsTheConnection) {
  for (const char* bulkhead : {"", "bulkhead: {threads: 1, max_concurrent: 1, queue: 1}"}) {
    serve(echo(), bulkhead, listing({replace_text("from: cat, to: tiger")}));
    Client client = connect();
    const std::string padding(300'000, '.');

    EXPECT_EQ(client.post("/", "a cat, a cat").summary(), "200 a tiger, a tiger");
    EXPECT_EQ(client.post("/", padding + "cat").body, padding + "tiger");
    EXPECT_EQ(client.fetch({.method = "HEAD"}).status, 200);
  }
}

TEST_P(Layers, AnEditedReplyKeepsItsTrailers) {
  serve(answer_with({.body = "cat", .trailers = {{"x-sum", "7"}}}), "",
        listing({replace_text("from: cat, to: tiger")}));

  const Reply reply = connect().get("/", {{"TE", "trailers"}});

  EXPECT_EQ(reply.summary(), "200 tiger");
  EXPECT_EQ(reply.trailers.get("x-sum"), "7");
}

TEST_P(Layers, AReplyThatCannotBeBufferedIsARefusalThatSaysWhy) {
  serve(echo(), "timeouts: {idle: 500ms}", listing({replace_text("from: a, to: b, max_body: 4")}));
  EXPECT_EQ(connect().post("/", "aaaa").summary(), "200 bbbb");
  EXPECT_EQ(connect().post("/", "aaaaa").summary(), "502 upstream_protocol");

  backend().set_handler([](Exchange& exchange) { exchange.send_head(200) && exchange.send("a"); });
  EXPECT_EQ(connect().get().summary(), "502 upstream_reset");

  backend().set_handler([this](Exchange& exchange) { exchange.send_head(200) && exchange.wait(gate()); });
  EXPECT_EQ(connect().get().summary(), "504 upstream_timeout");
}

TEST_P(Layers, AFilterReadsAndReplacesTheRequestsBody) {
  serve(echo(), "", listing({wrapping([](http::Exchange& exchange, Next next) -> Task<> {
          const std::optional<std::string> body = co_await http::read_request_body(exchange, 8);
          if (!body) co_return;
          if (*body != "as is") http::set_request_body(exchange, *body + *body);
          co_await next();
        })}));

  EXPECT_EQ(connect().post("/", "as is").summary(), "200 as is");
  EXPECT_EQ(connect().post("/", "ab").summary(), "200 abab");
  EXPECT_EQ(connect().post("/", "123456789").summary(), "413 body_too_large");
}

TEST_P(Layers, AFilterCallsTheRestTwiceWithTheSameRequest) {
  serve(at_first(answer("stale", 401), echo()), "",
        listing({wrapping(again_after_401), "{request_headers: {add: {X-Once: a}}}", "{max_body: 1KiB}"}));
  Call call = connect().open({.method = "PUT"});

  ASSERT_TRUE(call.send("payload") && call.finish());

  EXPECT_EQ(call.reply().summary(), "200 payload");
  EXPECT_EQ(backend().count(), 2);
  EXPECT_EQ(backend().last().headers.get("Authorization"), "Bearer fresh");
  EXPECT_EQ(backend().last().headers.get("X-Once"), "a");
  EXPECT_EQ(gateway().access_log().back().at("attempts"), 2);
}

TEST_P(Layers, APostIsNotSafeToRepeat) {
  serve(answer("stale", 401), "", listing({wrapping(again_after_401)}));

  EXPECT_EQ(connect().post("/", "payload").summary(), "401 stale");
  EXPECT_EQ(backend().count(), 1);
}

TEST_P(Layers, AFilterHoldsOneReplyWhileItAsksForAnother) {
  serve(at_first(answer("first"), answer("second")), "",
        listing({wrapping([](http::Exchange& exchange, Next next) -> Task<> {
          co_await next();
          http::Response first;
          first.body = std::move(exchange.response.body);
          first.copy_head(exchange.response);
          co_await next();
          exchange.response.body = std::move(first.body);
          exchange.response.copy_head(first);
        })}));

  EXPECT_EQ(connect().get().summary(), "200 first");
  EXPECT_EQ(backend().count(), 2);
  EXPECT_EQ(gateway().await_metric(R"(bulkhead_active{upstream="app"})", 0), 0);
}

TEST_P(Layers, AFiltersRequestBodyIsDestroyedBeforeItsState) {
  struct Watched final : http::BodyWrapper {
    Watched(http::BodyPtr body, std::shared_ptr<void> held)
        : BodyWrapper(std::move(body)), guard(std::move(held)) {}
    std::shared_ptr<void> guard;
  };
  std::string order;
  Gate ended;
  const auto note = [&](char name) {
    return std::shared_ptr<void>(nullptr, [&, name](void*) {
      if ((order += name).size() == 2) ended.open();
    });
  };
  serve(echo(), "", listing({scripted({.on_request = [&](http::Exchange& exchange) {
          exchange.state_of<std::shared_ptr<void>>(&order) = note('s');
          exchange.request.body = http::make_body<Watched>(std::move(exchange.request.body), note('b'));
          return Verdict::pass;
        }})}));

  EXPECT_EQ(connect().post("/", "payload").summary(), "200 payload");

  ASSERT_TRUE(ended.wait());
  EXPECT_EQ(order, "bs");
}

TEST(Pipeline, RunsLayersInOrderAndBackAroundThoseThatWrap) {
  std::string trace;
  const auto plain = [&](char name) {
    return scripted({.on_request =
                         [&trace, name](http::Exchange&) {
                           trace += name;
                           return Verdict::pass;
                         },
                     .on_skipped =
                         [&trace, name](http::Exchange&) {
                           trace += {'-', name};
                         },
                     .on_response =
                         [&trace, name](http::Exchange&) {
                           trace += {'/', name};
                         }});
  };
  const std::string around = wrapping([&trace](http::Exchange& exchange, Next next) -> Task<> {
    trace += '(';
    if (exchange.request.target == "/") {
      co_await next();
    } else {
      exchange.reply(203, std::string("own"));
    }
    trace += ')';
  });
  const std::string report = scripted({.on_response = [&trace](http::Exchange& exchange) {
    exchange.response.headers.add("X-Trace", std::exchange(trace, {}));
  }});
  const TestGateway gateway(
      "server: {workers: 1}\n" +
      respond_behind(fmt::format("{}, {}, {}, {}, {}", report, plain('a'), around, plain('b'), plain('c'))));

  EXPECT_EQ(gateway.get().headers.get("X-Trace"), "a(bc/c/b)/a");
  const Reply own = gateway.get("/own");
  EXPECT_EQ(own.summary(), "203 own");
  EXPECT_EQ(own.headers.get("X-Trace"), "a()-b-c/a");
  EXPECT_TRUE(own.headers.has("X-Request-Id"));
}

TEST(Pipeline, ObserversSeeTheStatusThatLeftTheLastFilter) {
  const TestGateway gateway(respond_behind(
      scripted({.on_response = [](http::Exchange& exchange) { exchange.response.status = 418; }})));

  EXPECT_EQ(gateway.get().status, 418);

  EXPECT_EQ(gateway.access_log().back().at("status"), 418);
  EXPECT_EQ(gateway.await_metric(R"(requests_total{route="all",code="418"})", 1), 1);
}

TEST(Pipeline, EachOwnerHasItsOwnStateForOneRequest) {
  static const std::array<int, 2> owners{};
  const auto counter = [](int step) {
    const void* owner = &owners.at(step % 2);
    return scripted({.on_request =
                         [=](http::Exchange& exchange) {
                           exchange.state_of<int>(owner) += step;
                           return Verdict::pass;
                         },
                     .on_response =
                         [=](http::Exchange& exchange) {
                           exchange.response.headers.add_number("X-State", exchange.state_of<int>(owner));
                         }});
  };
  const TestGateway gateway(respond_behind(counter(1) + ", " + counter(2)));
  Client client = gateway.client();

  for (int i = 0; i < 3; ++i) EXPECT_EQ(client.get().headers.get("X-State"), "2, 1");
}

}  // namespace
}  // namespace tidegate::test
