#include "support/grpc.hpp"

#include <future>
#include <string>

#include <gmock/gmock.h>

#include "support/backend.hpp"
#include "support/frames.hpp"
#include "support/test_gateway.hpp"
#include "support/traffic.hpp"
#include "support/wait.hpp"

namespace tidegate::test {
namespace {

class GrpcCall : public testing::Test {
 protected:
  Backend backend;
  TestGateway gateway{proxy_to(backend, "protocol: http2", "match: {prefix: /shop.Orders}")};
  Client client = gateway.client({.version = Version::http2});
};

TEST_F(GrpcCall, StreamsLargeMessagesBothWaysThroughAReload) {
  backend.set_handler([](Exchange& exchange) {
    exchange.send_head(200, {{"content-type", "application/grpc"}});
    for (std::string bytes; !(bytes = exchange.read_some()).empty();) exchange.send(bytes);
    exchange.finish({{"grpc-status", "0"}});
  });
  Call call = client.open(grpc_request("/shop.Orders/Chat"));
  ASSERT_EQ(call.head().status, 200);

  for (std::uint32_t round = 1; round <= 3; ++round) {
    const std::string message = grpc_message(noise(300'000, round));
    auto sending = std::async(std::launch::async, [&] { call.send(message); });
    ASSERT_TRUE(call.read(message.size()) == message);
    ASSERT_TRUE(gateway.reload(proxy_to(backend, "protocol: http2")).ok());
  }
  call.finish();

  EXPECT_EQ(call.reply().trailers.get("grpc-status"), "0");
}

TEST_F(GrpcCall, AStreamThatNeverEndsClosesAHalfOpenBreaker) {
  ASSERT_TRUE(
      gateway.reload(proxy_to(backend, "protocol: http2, breaker: {min_requests: 1, open_for: 10ms}")).ok());
  const auto is_in = [&](const std::string& state) {
    return gateway.metric(R"(breaker_state{upstream="app",state=")" + state + "\"}") == 1;
  };
  backend.set_handler(answer_with({.status = 503}));
  client.fetch(grpc_request("/shop.Orders/Watch"));
  ASSERT_TRUE(eventually([&] { return is_in("half_open"); }));
  const std::string message = grpc_message("an order");
  backend.set_handler([&](Exchange& exchange) {
    exchange.send_head(200, {{"content-type", "application/grpc"}});
    exchange.send(message);
    exchange.read_some();
  });

  Call call = client.open(grpc_request("/shop.Orders/Watch"));
  ASSERT_EQ(call.read(message.size()), message);

  EXPECT_TRUE(is_in("closed"));
}

TEST_F(GrpcCall, AReplyOfTrailersOnlyStaysOneFrame) {
  backend.set_handler(answer_with({.headers = {{"content-type", "application/grpc"}, {"grpc-status", "5"}}}));
  Socket raw = gateway.connect();
  Headers fields{{":method", "POST"},
                 {":scheme", "http"},
                 {":authority", "a.test"},
                 {":path", "/shop.Orders/Get"},
                 {"content-type", "application/grpc"}};
  raw.send(std::string(http2_preface) + Frame{Frame::settings}.bytes() +
           Frame{Frame::headers, Frame::end_headers | Frame::end_stream, 1, header_block(fields)}.bytes());

  EXPECT_TRUE(read_frame(raw, Frame::headers).value_or(Frame{}).flags & Frame::end_stream);
  EXPECT_EQ(client.fetch(grpc_request("/shop.Orders/Get")).headers.get("grpc-status"), "5");
}

TEST_F(GrpcCall, TheGatewaysOwnRefusalsComeAsAStatus) {
  auto status_of = [&](const std::string& method) {
    const Reply reply = client.fetch(grpc_request(method));
    EXPECT_EQ(reply.status, 200);
    EXPECT_EQ(reply.headers.get("content-type"), "application/grpc");
    EXPECT_EQ(reply.body, "");
    return reply.headers.get("grpc-status") + " " + reply.reason();
  };

  EXPECT_EQ(status_of("/shop.Unknown/Get"), "12 no_route");
  backend.stop();
  EXPECT_EQ(status_of("/shop.Orders/Get"), "14 upstream_connect");

  backend.start();
  backend.set_handler(hang());
  ASSERT_TRUE(gateway.reload(proxy_to(backend, "protocol: http2, timeouts: {response: 50ms}")).ok());
  EXPECT_EQ(status_of("/shop.Orders/Get"), "4 upstream_timeout");
}

TEST_F(GrpcCall, ARefusalKeepsItsReasonInTheLogAndTheMetrics) {
  backend.stop();

  const Reply reply = client.fetch(grpc_request());

  EXPECT_EQ(reply.headers.get("proxy-status"), "tidegate; error=connection_refused");
  const boost::json::object line = gateway.access_log().back();
  EXPECT_EQ(line.at("status"), 502);
  EXPECT_EQ(line.at("reason"), "upstream_connect");
  EXPECT_EQ(gateway.await_metric(R"(requests_total{route="all",code="502"})", 1), 1);
}

TEST_F(GrpcCall, ARefusalIsAnsweredByTheFallback) {
  ASSERT_TRUE(
      gateway.reload(proxy_to(backend, "protocol: http2", "fallback: {respond: {status: 200}}")).ok());
  backend.stop();

  EXPECT_EQ(client.fetch(grpc_request()).headers.get("tidegate-fallback"), "upstream_connect");
}

/// The span in a grpc-timeout.
double seconds_in(const std::string& timeout) {
  const std::map<char, double> units{{'n', 1e-9}, {'u', 1e-6}, {'m', 1e-3}, {'S', 1}, {'M', 60}, {'H', 3600}};
  return std::stod(timeout) * units.at(timeout.back());
}

TEST_F(GrpcCall, ItsDeadlineLosesTheTimeSpentInTheGateway) {
  ASSERT_TRUE(
      gateway.reload(proxy_to(backend, "protocol: http2", "filters: [{fault: {delay: 300ms}}]")).ok());
  backend.set_handler(answer_with({.headers = {{"grpc-status", "0"}}}));
  const auto with_timeout = [](const std::string& timeout) {
    Request request = grpc_request();
    request.headers.emplace_back("grpc-timeout", timeout);
    return request;
  };

  const Stopwatch watch;
  client.fetch(with_timeout("100S"));
  EXPECT_LE(seconds_in(backend.last().headers.get("grpc-timeout")), 99.7);
  EXPECT_GE(seconds_in(backend.last().headers.get("grpc-timeout")), 99.999 - watch.seconds());

  EXPECT_EQ(client.fetch(with_timeout("100m")).headers.get("grpc-status"), "4");
  EXPECT_EQ(backend.count(), 1);
  EXPECT_EQ(shown(gateway, "upstreams/app/breaker/failures"), "0");
}

TEST_F(GrpcCall, ValuesThatEndInASpaceAreTrimmedBothWays) {
  backend.set_handler(answer_with({.headers = {{"content-type", "application/grpc"}, {"x-note", " padded "}},
                                   .body = grpc_message("x"),
                                   .trailers = {{"grpc-status", "3"}, {"grpc-message", "no such id: "}}}));
  Request request = grpc_request();
  request.headers.emplace_back("x-name", "alice ");

  const Reply reply = client.fetch(request);

  EXPECT_EQ(reply.headers.get("x-note"), "padded");
  EXPECT_EQ(reply.trailers.get("grpc-message"), "no such id:");
  EXPECT_EQ(backend.last().headers.get("x-name"), "alice");
}

TEST_F(GrpcCall, InstantFailuresDoNotLowerAnAdaptiveLimit) {
  const Headers type{{"content-type", "application/grpc"}};
  const Handler in_head = answer_with({.headers = {type[0], {"grpc-status", "14"}}});
  const Handler in_trailers =
      answer_with({.headers = type, .body = grpc_message(""), .trailers = {{"grpc-status", "13"}}});
  for (const Handler& failing : {in_head, in_trailers}) {
    backend.set_handler(failing);

    TestGateway adaptive(proxy_to(backend, "protocol: http2, breaker: off, bulkhead: {adaptive: true}"));
    Client caller = adaptive.client({.version = Version::http2});
    for (const Stopwatch watch; watch.seconds() < 0.5;) caller.fetch(grpc_request());

    backend.set_handler([&](Exchange& exchange) {
      std::this_thread::sleep_for(10ms);  // As samples, these would look like queueing.
      failing(exchange);
    });
    for (int i = 0; i < 50; ++i) caller.fetch(grpc_request());

    EXPECT_EQ(shown(adaptive, "upstreams/app/bulkhead/limit"), "100");
  }
}

}  // namespace
}  // namespace tidegate::test
