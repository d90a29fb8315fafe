#include "cache/cache_fixture.hpp"

namespace tidegate::test {
namespace {

using CacheCollapse = CacheTest;

/// Sends `first` at once, and `rest` when the gate opens.
Handler in_two_parts(const Gate& gate, const Headers& head, const std::string& first,
                     const std::string& rest) {
  return [=, &gate](Exchange& exchange) {
    if (exchange.send_head(200, head) && exchange.send(first) && exchange.wait(gate) && exchange.send(rest))
      exchange.finish();
  };
}

TEST_F(CacheCollapse, AThousandMissesOnFourWorkersMakeOneCall) {
  backend.set_handler(held(gate, numbered()));
  const TestGateway four(config("cache", "server: {workers: 4}"));
  std::vector<Call> calls;
  for (int connection = 0; connection < 40; ++connection) {
    Client client = four.client({.version = Version::http2});
    for (int stream = 0; stream < 25; ++stream) calls.push_back(client.start());
    EXPECT_EQ(client.get("/%zz").reason(), "bad_request");
  }
  gate.open();
  for (Call& call : calls) EXPECT_EQ(call.reply().summary(), "200 0");
  EXPECT_EQ(backend.count(), 1);
  EXPECT_EQ(four.metric(R"(cache_requests_total{route="all",result="collapsed"})"), 999);
}

TEST_F(CacheCollapse, CanBeTurnedOff) {
  serve("{cache: {collapse: false}}");
  backend.set_handler(held(gate, numbered()));
  const std::vector<Call> calls = start_all({{}, {}, {}});
  EXPECT_TRUE(backend.await(3));
}

TEST_F(CacheCollapse, StreamsToAllWhoWaitAndGoesOnWithoutTheFirst) {
  serve();
  for (const Headers& head : {Headers{for_an_hour}, Headers{for_an_hour, {"Content-Length", "10"}}}) {
    gate.close();
    backend.set_handler(in_two_parts(gate, head, "first", "later"));
    const Request request{.target = fmt::format("/{}", head.size())};
    Call first = gateway.start(request);
    EXPECT_EQ(first.read(5), "first");
    Call second = gateway.start(request);
    EXPECT_EQ(second.read(5), "first");
    first.cancel();
    gate.open();
    EXPECT_EQ(second.reply().summary(), "200 later");
    EXPECT_EQ(gateway.fetch(request).summary(), "200 firstlater");
  }
  EXPECT_EQ(backend.count(), 2);
}

TEST_F(CacheCollapse, GoesOnWhenTheFirstClientLeavesBeforeTheHead) {
  serve();
  backend.set_handler(held(gate, numbered()));
  std::vector<Call> calls = start_all({{}, {}});
  calls[0].cancel();
  EXPECT_EQ(gateway.await_metric(R"(errors_total{route="all",reason="client_closed"})", 1), 1);
  gate.open();
  EXPECT_EQ(calls[1].reply().summary(), "200 0");
}

TEST_F(CacheCollapse, AFirstClientThatDoesNotReadHoldsUpNobody) {
  const std::string body = noise(20'000'000);
  backend.set_handler(in_two_parts(gate, {for_an_hour}, "", body));
  // Past max_object, the slow one is left to fetch the rest by itself.
  for (const auto& [max_object, calls] : {std::pair("32MiB", 1), std::pair("1MiB", 2)}) {
    serve(fmt::format("{{cache: {{max_object: {}}}}}", max_object));
    gate.close();
    const int before = backend.count();
    const Request request{.target = fmt::format("/{}", max_object)};
    Call slow = gateway.start(request);
    slow.head();
    Call fast = gateway.start(request);
    fast.head();
    gate.open();
    for (Call* call : {&fast, &slow}) {
      const Reply reply = call->reply();
      EXPECT_TRUE(reply.complete && reply.body == body) << max_object;
    }
    EXPECT_THAT(backend.count() - before, testing::AllOf(testing::Ge(1), testing::Le(calls)));
  }
  EXPECT_EQ(gateway.metric("cache_entries"), 1);
}

TEST_F(CacheCollapse, CutsOffALaggardRatherThanJoinTwoReplies) {
  serve("{cache: {max_object: 1MiB}}");
  backend.set_handler(in_two_parts(gate, {for_an_hour}, "", noise(30'000'000, 1)));
  Call slow = gateway.start();
  slow.head();
  Call fast = gateway.start();
  fast.head();
  backend.set_handler(answer(noise(30'000'000, 2)));
  gate.open();
  EXPECT_TRUE(fast.reply().complete);
  const Reply cut = slow.reply();
  EXPECT_FALSE(cut.complete);
  EXPECT_TRUE(noise(30'000'000, 1).starts_with(cut.body));
}

TEST_F(CacheCollapse, GivesWaitersOnlyTheirOwnVariant) {
  serve();
  backend.set_handler(held(gate, [](Exchange& exchange) {
    exchange.reply({200, {for_an_hour, {"Vary", "X-Side"}}, exchange.request().headers.get("X-Side")});
  }));
  std::vector<Request> requests(30);
  for (std::size_t i = 0; i < requests.size(); ++i) requests[i].headers = {{"X-Side", std::to_string(i % 3)}};
  std::vector<Call> calls = start_all(requests);
  gate.open();
  for (std::size_t i = 0; i < calls.size(); ++i) EXPECT_EQ(calls[i].reply().body, std::to_string(i % 3));
  EXPECT_EQ(backend.count(), 3);
}

TEST_F(CacheCollapse, SharesNoReplyThatMayNotBeReusedAndThenLetsNobodyQueue) {
  serve();
  for (const Headers& head :
       {Headers{for_an_hour, {"Set-Cookie", "a=b"}}, Headers{{"Cache-Control", "private"}},
        Headers{{"Cache-Control", "no-cache"}, {"ETag", "\"a\""}}}) {
    backend.set_handler(held(gate, numbered(head)));
    const std::vector<Request> requests(5, {.target = fmt::format("/{}", backend.count())});
    for (const int at_once : {1, 5}) {
      gate.close();
      const int before = backend.count();
      std::vector<Call> calls = start_all(requests);
      EXPECT_TRUE(backend.await(before + at_once));
      gate.open();
      std::set<std::string> bodies;
      for (Call& call : calls) bodies.insert(call.reply().body);
      EXPECT_EQ(bodies.size(), 5);
    }
  }
}

TEST_F(CacheCollapse, CutsOffEveryReaderOfAReplyThatStalls) {
  serve("cache", "", "timeouts: {idle: 1s}");
  backend.set_handler(in_two_parts(gate, {for_an_hour}, "first", ""));
  for (Call& call : start_all({{}, {}})) EXPECT_FALSE(call.reply().complete);
  EXPECT_EQ(gateway.await_metric("cache_bytes", 0), 0);
}

TEST_F(CacheCollapse, PassesOnARefusalWithItsOwnRequestsId) {
  serve(R"({request_headers: {remove: [X-Request-Id]}}, cache)",
        R"(errors: [{body: "{reason} {request_id}"}])");
  backend.stop();
  const Reply reply = gateway.get("/", {{"X-Request-Id", "own"}});
  EXPECT_EQ(reply.body, "upstream_connect own");
  EXPECT_EQ(reply.headers.get("X-Request-Id"), "own");
  EXPECT_EQ(gateway.access_log().front().at("reason"), "upstream_connect");
}

}  // namespace
}  // namespace tidegate::test
