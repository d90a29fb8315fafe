#include <gmock/gmock.h>

#include "support/grpc.hpp"
#include "support/pairing.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

const Headers ten_bytes{{"Content-Length", "10"}};
const Headers event_stream{{"Content-Type", "text/event-stream"}};
const Headers grpc_type{{"content-type", "application/grpc"}};

struct Path {
  Version client;
  std::string upstream;
};

/// A reply that begins well, through a breaker that five failures open and nothing less.
class CutReply : public testing::TestWithParam<Path> {
 protected:
  void serve(const std::string& timeouts = "", const std::string& breaker = "open_for: 1h") {
    gateway_.emplace(proxy_to(
        backend, yaml("timeouts: {$1}, breaker: {min_requests: 5, error_percent: 100, window: 1h, $2}$3",
                      timeouts, breaker, GetParam().upstream)));
  }

  /// Sends the head and some bytes, and once the gate is open, drops the reply.
  void begin_replies(const Headers& head, const std::string& bytes = "12345") {
    backend.set_handler([this, head, bytes](Exchange& exchange) {
      exchange.send_head(200, head);
      exchange.send(bytes);
      exchange.wait(gate);
    });
  }

  Call start(const Request& request = {}) {
    return gateway().client({.version = GetParam().client}).start(request);
  }

  Reply cut_after(std::size_t size, const Request& request = {}) {
    gate.close();
    Call call = start(request);
    EXPECT_EQ(call.read(size).size(), size);
    gate.open();
    return call.reply();
  }

  bool comes_to_show(const std::string& path, const std::string& value) {
    return await_shown(gateway(), "upstreams/app/" + path, value) == value;
  }

  /// Once no call is left.
  std::string failures() {
    EXPECT_TRUE(comes_to_show("bulkhead/active", "0"));
    return shown(gateway(), "upstreams/app/breaker/failures");
  }

  TestGateway& gateway() { return gateway_.value(); }

  Gate gate;
  Backend backend;

 private:
  std::optional<TestGateway> gateway_;
};

TEST_P(CutReply, OpensTheBreakerWithOrWithoutALength) {
  for (const Headers& head : {ten_bytes, Headers{}}) {
    serve();
    begin_replies(head);

    for (int i = 0; i < 5; ++i) EXPECT_FALSE(cut_after(5).complete);

    ASSERT_TRUE(comes_to_show("breaker/state", "open"));
    EXPECT_NE(shown(gateway(), "upstreams/app/breaker/last_trip/cause"), "");
  }
}

TEST_P(CutReply, EjectsItsEndpoint) {
  TestGateway ejecting(proxy_to(
      backend, "breaker: off, ejection: {errors: 3, max_percent: 100, duration: 1h}" + GetParam().upstream));
  begin_replies({});
  for (int i = 0; i < 3; ++i) {
    gate.close();
    Call call = ejecting.client({.version = GetParam().client}).start();
    ASSERT_EQ(call.read(5), "12345");
    gate.open();
    call.reply();
  }

  EXPECT_EQ(await_shown(ejecting, "upstreams/app/endpoints/" + backend.address() + "/state", "ejected"),
            "ejected");
}

TEST_P(CutReply, AStallOfADeclaredLengthIsAFailure) {
  serve("idle: 300ms");
  begin_replies(ten_bytes);

  EXPECT_FALSE(start().reply().complete);

  EXPECT_TRUE(comes_to_show("breaker/failures", "1"));
  EXPECT_EQ(shown(gateway(), "upstreams/app/breaker/requests"), "1");
}

TEST_P(CutReply, AnEventStreamThatGoesQuietIsNone) {
  serve("idle: 1s");
  begin_replies(event_stream);

  EXPECT_EQ(start().reply().summary(), "200 12345 (cut off)");

  EXPECT_EQ(failures(), "0");
}

TEST_P(CutReply, ByItsClientIsNone) {
  serve();
  begin_replies(ten_bytes);
  Call call = start();
  ASSERT_EQ(call.read(5), "12345");

  call.cancel();

  EXPECT_EQ(failures(), "0");
}

TEST_P(CutReply, ByABackendThatTiresOfASlowClientIsNone) {
  serve();
  const auto blocks = std::make_shared<std::atomic<int>>(0);
  backend.set_handler([this, blocks](Exchange& exchange) {
    exchange.send_head(200);
    while (!gate.is_open() && exchange.send(std::string(65536, 'x'))) ++*blocks;
  });
  Call call = start();
  ASSERT_TRUE(eventually([&] {
    const int before = *blocks;
    return before > 0 && stays([&] { return *blocks == before; }, 500ms);
  }));

  gate.open();

  EXPECT_FALSE(call.reply().complete);
  EXPECT_EQ(failures(), "0");
}

TEST_P(CutReply, FailsATrialButALongStreamPassesOne) {
  serve("", "open_for: 10ms");
  backend.set_handler(answer("down", 503));
  tally(gateway(), 5);
  ASSERT_TRUE(comes_to_show("breaker/state", "half_open"));

  begin_replies(ten_bytes);
  cut_after(5);
  ASSERT_TRUE(comes_to_show("breaker/trips", "2"));
  ASSERT_TRUE(comes_to_show("breaker/state", "half_open"));

  gate.close();
  begin_replies({});
  const Call stream = start();
  EXPECT_TRUE(comes_to_show("breaker/state", "closed"));
}

TEST_P(CutReply, ATrickleEndsAtTheTotalAndFreesItsSlot) {
  serve("total: 1s");
  backend.set_handler([](Exchange& exchange) {
    exchange.send_head(200, {{"Content-Length", "100000"}});
    while (exchange.send("x")) std::this_thread::sleep_for(20ms);
  });

  EXPECT_FALSE(start().reply().complete);

  EXPECT_EQ(failures(), "1");
  const boost::json::object line = gateway().access_log().at(0);
  EXPECT_EQ(line.at("reason"), "upstream_timeout");
  EXPECT_THAT(line.at("error").as_string().c_str(), HasSubstr("total of 1s"));
}

TEST_P(CutReply, TheTotalAlsoBoundsTheHeadAndAnUpload) {
  serve("total: 500ms");
  backend.set_handler(hang());

  EXPECT_EQ(start().reply().summary(), "504 upstream_timeout");
  Call upload = gateway().client({.version = GetParam().client}).open({.method = "POST"});
  EXPECT_EQ(upload.reply().summary(), "408 client_timeout");

  EXPECT_EQ(failures(), "1");
}

TEST_P(CutReply, TheTotalIsNotHeldAgainstAnUpstreamWhoseClientTookTheTime) {
  serve("total: 2s");
  backend.set_handler([](Exchange& exchange) {
    exchange.send_head(200);
    while (exchange.send(std::string(1 << 20, 'x'))) {
    }
  });
  Call call = start();

  while (shown(gateway(), "upstreams/app/bulkhead/active") != "0" || backend.count() == 0) {
    call.read(16 * 1024);
    std::this_thread::sleep_for(20ms);  // A reader that is slow, and never pauses for long.
  }

  EXPECT_FALSE(call.reply().complete);
  EXPECT_EQ(failures(), "0");
  EXPECT_EQ(gateway().access_log().at(0).at("reason"), "client_timeout");
}

TEST_P(CutReply, OfAStreamOlderThanTheWindowCountsOnlyAgainstItsEndpoint) {
  TestGateway brief(proxy_to(backend, "breaker: {window: 100ms, min_requests: 1}" + GetParam().upstream));
  begin_replies(event_stream);
  Call call = brief.client({.version = GetParam().client}).start();
  ASSERT_EQ(call.read(5), "12345");
  ASSERT_TRUE(stays([&] { return backend.active() == 1; }, 200ms));

  gate.open();

  EXPECT_EQ(await_shown(brief, "upstreams/app/failed", "1"), "1");
  EXPECT_EQ(shown(brief, "upstreams/app/breaker/trips"), "0");
}

TEST_P(CutReply, ATrialPassesNeitherWhenItsClientLeavesAStallNorOnATrickle) {
  serve("total: 2s", "open_for: 10ms");
  backend.set_handler(answer("down", 503));
  tally(gateway(), 5);
  ASSERT_TRUE(comes_to_show("breaker/state", "half_open"));

  begin_replies(ten_bytes);
  Call stalled = start();
  ASSERT_EQ(stalled.read(5), "12345");
  stalled.cancel();
  ASSERT_TRUE(comes_to_show("bulkhead/active", "0"));
  ASSERT_TRUE(comes_to_show("breaker/state", "half_open"));

  begin_replies({});
  EXPECT_FALSE(start().reply().complete);
  EXPECT_TRUE(comes_to_show("breaker/trips", "2"));
}

TEST(TimeInTheQueue, IsNotHeldAgainstTheUpstream) {
  for (const std::string timeout : {"response", "total"}) {
    const Backend backend(hang());
    TestGateway gateway(yaml(R"(
        upstreams:
          app: {endpoints: "$1", breaker: {window: 1h}, bulkhead: {max_concurrent: 1, queue: 1, queue_timeout: 1m}}
        routes:
          - {name: hurried, upstream: app, timeouts: {$2: 2s}}
          - {name: patient, match: {prefix: /patient}, upstream: app}
    )",
                             backend, timeout));
    Call holder = gateway.start({.target = "/patient"});
    ASSERT_TRUE(backend.await(1));
    Call late = gateway.start();
    ASSERT_EQ(await_shown(gateway, "upstreams/app/bulkhead/queued", "1"), "1");

    std::this_thread::sleep_for(1200ms);  // Over half of its timeout.
    holder.cancel();

    EXPECT_EQ(late.reply().summary(), "504 upstream_timeout");
    EXPECT_EQ(shown(gateway, "upstreams/app/breaker/failures"), "0");
  }
}

TEST_P(CutReply, BetweenGrpcMessagesEndsInAStatus) {
  const std::string message = grpc_message("an order");
  serve();
  begin_replies(grpc_type, message);
  EXPECT_EQ(cut_after(message.size(), grpc_request()).trailers.get("grpc-status"), "14");
  EXPECT_EQ(gateway().access_log().at(0).at("reason"), "upstream_reset");

  gate.close();
  for (const char* timeout : {"idle: 1s", "total: 1s"}) {
    serve(timeout);
    const Reply reply = start(grpc_request()).reply();
    EXPECT_EQ(reply.body, message);
    EXPECT_EQ(reply.trailers.get("grpc-status"), "4") << timeout;
    EXPECT_EQ(failures(), "0");
  }
}

TEST_P(CutReply, InsideAGrpcMessageStaysACut) {
  serve();
  begin_replies(grpc_type, grpc_message("an order").substr(0, 7));

  EXPECT_FALSE(cut_after(7, grpc_request()).complete);
}

INSTANTIATE_TEST_SUITE_P(Over, CutReply,
                         testing::Values(Path{Version::http1, ""}, Path{Version::http2, ", protocol: http2"},
                                         Path{Version::http2,
                                              ", bulkhead: {threads: 1, max_concurrent: 9}"}));

}  // namespace
}  // namespace tidegate::test
