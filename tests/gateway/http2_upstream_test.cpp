#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/backend.hpp"
#include "support/frames.hpp"
#include "support/test_gateway.hpp"

namespace tidegate::test {
namespace {

template <class Endpoint>
std::string http2_to(const Endpoint& endpoint) {
  return proxy_to(endpoint, "protocol: http2, retries: off") + "server: {workers: 1}";
}

std::vector<Call> start_calls(const TestGateway& gateway, std::size_t count) {
  std::vector<Call> calls;
  while (calls.size() < count) calls.push_back(gateway.start());
  return calls;
}

TEST(Http2Upstream, SharesOneConnectionAmongClients) {
  Gate gate;
  Backend backend;
  TestGateway gateway(http2_to(backend));
  ASSERT_EQ(gateway.get().status, 200);
  backend.set_handler(held(gate));

  std::vector<Call> calls = start_calls(gateway, 20);
  ASSERT_TRUE(backend.await(21));
  calls.back().cancel();
  calls.pop_back();
  ASSERT_TRUE(eventually([&] { return backend.abandoned() == 1; }));
  gate.open();

  for (Call& call : calls) EXPECT_EQ(call.reply().summary(), "200 ok");
  EXPECT_EQ(backend.connections(), 1);
}

TEST(Http2Upstream, OpensMoreConnectionsPastTheBackendsBoundOnStreams) {
  Gate gate;
  Backend backend(held(gate), {.max_streams = 2});
  TestGateway gateway(http2_to(backend));

  std::vector<Call> calls = start_calls(gateway, 6);
  ASSERT_TRUE(backend.await(6));
  gate.open();

  for (Call& call : calls) EXPECT_EQ(call.reply().summary(), "200 ok");
}

TEST(Http2Upstream, OneClientThatStopsReadingDoesNotStallTheOthers) {
  // Twice what the kernel buffers for a socket.
  const std::string large = noise(8 << 20);
  Backend backend(answer(large));
  TestGateway gateway(http2_to(backend));
  Call unread = gateway.start();
  ASSERT_EQ(unread.head().status, 200);

  EXPECT_TRUE(gateway.get().body == large);
  EXPECT_TRUE(unread.reply().body == large);
}

TEST(Http2Upstream, GetsNoHeadersOfTheHttp1Connection) {
  Backend backend;
  TestGateway gateway(http2_to(backend));

  ASSERT_EQ(
      gateway.get("/", {{"Connection", "keep-alive"}, {"Keep-Alive", "max=9"}, {"TE", "gzip, trailers"}})
          .status,
      200);

  EXPECT_EQ(backend.last().headers.get("TE"), "trailers");
  EXPECT_FALSE(backend.last().headers.has("Host"));
}

TEST(Http2Upstream, ThatSpeaksOnlyHttp1IsAProtocolError) {
  RawBackend backend([](Socket& socket, int) {
    socket.send("HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n");
    socket.read_to_end();
  });
  EXPECT_EQ(TestGateway(http2_to(backend)).get().summary(), "502 upstream_protocol");
}

/// Answers each request with a 204, except the very first, for which it sends `instead`.
RawBackend::Script first_gets(const Frame& instead) {
  return [instead](Socket& socket, int connection) {
    socket.read(http2_preface.size());
    constexpr std::uint8_t acknowledged = 1;
    socket.send(Frame{Frame::settings}.bytes() + Frame{Frame::settings, acknowledged}.bytes());
    while (const auto request = read_frame(socket, Frame::headers)) {
      const Frame reply{Frame::headers, Frame::end_headers | Frame::end_stream, request->stream,
                        header_block({{":status", "204"}})};
      socket.send((connection == 0 && request->stream == 1 ? instead : reply).bytes());
    }
  };
}

std::string post_meeting(const Frame& frame) {
  RawBackend backend(first_gets(frame));
  return TestGateway(http2_to(backend)).post("/", "pay").summary();
}

TEST(Http2Upstream, IsNotBlamedForCancellingACallWhoseDeadlineTheClientChose) {
  constexpr std::uint32_t cancel = 8;
  RawBackend backend(first_gets({Frame::rst_stream, 0, 1, big_endian(cancel)}));
  TestGateway gateway(proxy_to(backend, "protocol: http2, breaker: {min_requests: 1}") +
                      "server: {workers: 1}");

  const Reply reply = gateway.client({.version = Version::http2})
                          .fetch({.method = "POST",
                                  .headers = {{"content-type", "application/grpc"}, {"grpc-timeout", "1m"}}});

  EXPECT_EQ(reply.headers.get("grpc-status"), "4");
  EXPECT_EQ(gateway.get().summary(), "204");
}

TEST(Http2Upstream, IsSentNoValueThatEndsInASpace) {
  Backend backend;
  TestGateway gateway(http2_to(backend));

  ASSERT_EQ(gateway.client({.version = Version::http2})
                .fetch({.headers = {{"cookie", "a=b"}, {"cookie", ""}}})
                .status,
            200);

  EXPECT_EQ(backend.last().headers.get("cookie"), "a=b;");
}

TEST(Http2Upstream, IsSentAgainWhatItRefusedUnprocessed) {
  constexpr std::uint32_t refused_stream = 7;
  EXPECT_EQ(post_meeting({Frame::rst_stream, 0, 1, big_endian(refused_stream)}), "204");
  EXPECT_EQ(post_meeting({Frame::goaway, 0, 0, big_endian(0) + big_endian(0)}), "204");
}

TEST(Http2Upstream, IsSentRefusedCallsAgainOnOneNewConnection) {
  Listener backend;
  TestGateway gateway(http2_to(backend));
  std::vector<Call> calls = start_calls(gateway, 5);
  Socket first = backend.accept();
  first.read(http2_preface.size());
  first.send(Frame{Frame::settings}.bytes());
  for (std::size_t i = 0; i < calls.size(); ++i) ASSERT_TRUE(read_frame(first, Frame::headers).has_value());

  first.send(Frame{Frame::goaway, 0, 0, big_endian(0) + big_endian(0)}.bytes());

  Socket second = backend.accept();
  second.read(http2_preface.size());
  second.send(Frame{Frame::settings}.bytes());
  std::string replies;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const auto request = read_frame(second, Frame::headers);
    ASSERT_TRUE(request.has_value());
    const Frame reply{Frame::headers, Frame::end_headers | Frame::end_stream, request->stream,
                      header_block({{":status", "204"}})};
    replies += reply.bytes();
  }
  second.send(replies);

  for (Call& call : calls) EXPECT_EQ(call.reply().summary(), "204");
  EXPECT_FALSE(backend.try_accept().has_value());
}

TEST(Http2Upstream, IsNotSentAgainWhatItMayHaveProcessed) {
  constexpr std::uint32_t internal_error = 2;
  EXPECT_EQ(post_meeting({Frame::rst_stream, 0, 1, big_endian(internal_error)}), "502 upstream_reset");
}

TEST(Http2Upstream, AMalformedReplyIsAProtocolError) {
  const std::string block = header_block({{":status", "200"}, {"x-a", "1\r\nx-b: 2"}});
  EXPECT_EQ(post_meeting({Frame::headers, Frame::end_headers | Frame::end_stream, 1, block}),
            "502 upstream_protocol");
}

}  // namespace
}  // namespace tidegate::test
