#include <functional>
#include <future>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/backend.hpp"
#include "support/frames.hpp"
#include "support/test_gateway.hpp"

namespace tidegate::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::StartsWith;

Frame request_frame(std::uint32_t stream, const Headers& more = {},
                    std::uint8_t flags = Frame::end_headers | Frame::end_stream) {
  const Headers start{{":method", "POST"}, {":scheme", "http"}, {":authority", "a.test"}, {":path", "/raw"}};
  return {Frame::headers, flags, stream, header_block(start) + header_block(more)};
}

/// An HTTP/2 client of an HTTP/1.1 backend.
class Http2Client : public testing::Test {
 protected:
  Socket connect_raw() const {
    Socket socket = gateway.connect();
    socket.send(std::string(http2_preface) + Frame{Frame::settings}.bytes());
    return socket;
  }

  /// Sends a great many frames, which must cost the sender its connection and nobody else anything.
  void expect_flood_ends(const std::string& opening,
                         const std::function<std::string(std::uint32_t stream)>& next) {
    ASSERT_TRUE(gateway.reload(respond_with("ok") + "server: {header_timeout: 1h}").ok());
    ASSERT_EQ(client.get().summary(), "200 ok");
    Socket raw = connect_raw();
    auto reading = std::async(std::launch::async, [&] { raw.read_to_end(); });
    bool open = raw.send(opening);
    for (std::uint32_t stream = 1; open && stream < 400'000;) {
      std::string batch;
      for (; batch.size() < 4096; stream += 2) batch += next(stream);
      open = raw.send(batch);
    }
    EXPECT_NO_THROW(reading.get());
    EXPECT_EQ(client.get().summary(), "200 ok");
  }

  Gate gate;
  Backend backend;
  TestGateway gateway{proxy_to(backend)};
  Client client = gateway.client({.version = Version::http2});
};

TEST_F(Http2Client, MayNameTheDefaultPortInHostAlone) {
  ASSERT_TRUE(gateway.reload(respond_with("ok")).ok());
  Socket raw = connect_raw();
  const Headers fields{{":method", "GET"},
                       {":scheme", "http"},
                       {":authority", "a.test"},
                       {":path", "/"},
                       {"host", "a.test:80"}};

  raw.send(Frame{Frame::headers, Frame::end_headers | Frame::end_stream, 1, header_block(fields)}.bytes());

  EXPECT_EQ(read_frame(raw, Frame::data).value_or(Frame{}).payload, "ok");
}

TEST_F(Http2Client, MaySpreadALargeHeadOverManyFrames) {
  ASSERT_TRUE(gateway.reload(respond_with("ok") + "server: {max_header_size: 512KiB}").ok());
  Socket raw = connect_raw();
  const Headers start{{":method", "GET"}, {":scheme", "http"}, {":authority", "a.test"}, {":path", "/"}};
  const Headers filler(40, Header{"x-filler", std::string(120, 'x')});

  raw.send(Frame{Frame::headers, Frame::end_stream, 1, header_block(start)}.bytes());
  for (int frame = 0; frame < 20; ++frame)
    raw.send(Frame{Frame::continuation, 0, 1, header_block(filler)}.bytes());
  raw.send(Frame{Frame::continuation, Frame::end_headers, 1, header_block({{"x-last", "1"}})}.bytes());

  EXPECT_EQ(read_frame(raw, Frame::data).value_or(Frame{}).payload, "ok");
}

TEST_F(Http2Client, RunsManyCallsAtOnce) {
  backend.set_handler(held(gate, echo()));
  std::vector<Call> calls;
  while (calls.size() < 100)
    calls.push_back(client.start({.method = "POST", .body = std::to_string(calls.size())}));
  ASSERT_TRUE(backend.await(100));

  gate.open();

  for (std::size_t i = 0; i < calls.size(); ++i)
    EXPECT_EQ(calls[i].reply().summary(), "200 " + std::to_string(i));
  EXPECT_THAT(gateway.access_log().at(0).at("protocol").as_string().c_str(), StartsWith("HTTP/2"));
}

TEST_F(Http2Client, AnUnreadOrCancelledStreamDoesNotHoldUpTheOthers) {
  const std::string large = noise(4 << 20);
  backend.set_handler(answer(large));
  Call unread = client.start();
  Call cancelled = client.start();
  ASSERT_EQ(unread.head().status, 200);
  ASSERT_EQ(cancelled.head().status, 200);

  EXPECT_TRUE(client.get().body == large);
  cancelled.cancel();
  EXPECT_TRUE(unread.reply().body == large);
}

TEST_F(Http2Client, AnUploadThatIsNotReadDoesNotHoldUpTheOthers) {
  backend.set_handler([&](Exchange& exchange) {
    if (exchange.index() > 0 || exchange.wait(gate))
      exchange.reply({.body = std::to_string(exchange.read_all().body.size())});
  });
  auto stalled = std::async(std::launch::async, [&] { return client.post("/", std::string(32 << 20, 'x')); });
  ASSERT_TRUE(backend.await(1));

  for (int i = 0; i < 16; ++i)
    EXPECT_EQ(client.post("/", std::string(1 << 20, 'x')).summary(), "200 1048576");

  gate.open();
  EXPECT_EQ(stalled.get().summary(), "200 33554432");
}

TEST_F(Http2Client, HasItsCookiesJoinedForHttp1) {
  client.get("/", {{"cookie", "a=1"}, {"x-between", "1"}, {"cookie", "b=2"}});
  EXPECT_THAT(backend.last().headers.all("Cookie"), ElementsAre("a=1; b=2"));
}

TEST_F(Http2Client, GetsNoHeadersOfTheHttp1Connection) {
  backend.set_handler(answer_with(
      {.headers = {
           {"Connection", "X-Hop"}, {"X-Hop", "1"}, {"Keep-Alive", "max=9"}, {"X-Mixed-Case", "Kept"}}}));

  const Reply reply = client.get();

  EXPECT_THAT(reply.headers, Contains(Header{"x-mixed-case", "Kept"}));
  EXPECT_FALSE(reply.headers.has("X-Hop"));
}

TEST_F(Http2Client, AMalformedRequestNeverReachesTheBackendWhole) {
  const std::vector<Headers> faults{
      Headers{{"x-a", "1\r\nx-b: 2"}},  Headers{{"x a", "1"}},
      Headers{{"X-Upper", "1"}},        Headers{{"connection", "close"}},
      Headers{{":path", "/twice"}},     Headers{{"transfer-encoding", "chunked"}},
      Headers{{"content-length", "1"}}, Headers{{"content-length", "3"}}};
  for (const Headers& fault : faults) {
    SCOPED_TRACE(fault[0].first);
    Socket raw = connect_raw();
    raw.send(request_frame(1, fault, Frame::end_headers).bytes() +
             Frame{Frame::data, Frame::end_stream, 1, "hi"}.bytes());

    auto frame = read_frame(raw);
    while (frame && frame->type != Frame::rst_stream && frame->type != Frame::headers &&
           frame->type != Frame::goaway)
      frame = read_frame(raw);
    for (const Request& seen : backend.requests()) EXPECT_FALSE(seen.complete);
  }
  EXPECT_EQ(client.get().summary(), "200 ok");
}

TEST_F(Http2Client, WithOversizedHeadersGetsA431) {
  EXPECT_EQ(client.get("/", Headers(70, {"x-large", std::string(1000, 'x')})).summary(),
            "431 header_too_large");
  EXPECT_EQ(backend.count(), 0);
}

TEST_F(Http2Client, IsToldTheBoundOnStreams) {
  constexpr char max_concurrent_streams = 3;
  Socket raw = connect_raw();
  const std::string settings = read_frame(raw, Frame::settings).value_or(Frame{}).payload;

  std::string bound;
  for (std::size_t at = 0; at + 6 <= settings.size(); at += 6) {
    if (settings[at + 1] == max_concurrent_streams) bound = settings.substr(at + 2, 4);
  }
  EXPECT_GE(bound, big_endian(100));
  EXPECT_LE(bound, big_endian(10'000));
}

TEST_F(Http2Client, MayCancelManyCalls) {
  backend.set_handler(hang());
  for (int i = 1; i <= 200; ++i) {
    Call call = client.start();
    ASSERT_TRUE(backend.await(i));
    call.cancel();
  }
  backend.set_handler(answer());
  EXPECT_EQ(client.get().summary(), "200 ok");
}

TEST_F(Http2Client, LosesItsConnectionToAFloodOfResets) {
  expect_flood_ends("", [](std::uint32_t stream) {
    constexpr std::uint32_t cancel = 8;
    return request_frame(stream).bytes() + Frame{Frame::rst_stream, 0, stream, big_endian(cancel)}.bytes();
  });
}

TEST_F(Http2Client, LosesItsConnectionToAFloodOfPings) {
  expect_flood_ends("", [](std::uint32_t) { return Frame{Frame::ping, 0, 0, "12345678"}.bytes(); });
}

TEST_F(Http2Client, LosesItsConnectionToAFloodOfSettings) {
  expect_flood_ends("", [](std::uint32_t) { return Frame{Frame::settings}.bytes(); });
}

TEST_F(Http2Client, LosesItsConnectionToHeadersWithoutEnd) {
  expect_flood_ends(request_frame(1, {}, 0).bytes(), [](std::uint32_t) {
    return Frame{Frame::continuation, 0, 1, header_block({{"x-more", "1"}})}.bytes();
  });
}

TEST_F(Http2Client, LosesItsConnectionWhenItsHeadersStall) {
  ASSERT_TRUE(gateway.reload(proxy_to(backend) + "server: {header_timeout: 100ms}").ok());
  Socket raw = connect_raw();
  raw.send(request_frame(1, {}, 0).bytes());

  EXPECT_NO_THROW(raw.read_to_end());
}

TEST_F(Http2Client, IsToldToGoAwayWhenIdle) {
  ASSERT_TRUE(gateway.reload(proxy_to(backend) + "server: {idle_timeout: 500ms}").ok());
  Client idle = gateway.client({.version = Version::http2});
  ASSERT_EQ(idle.get().status, 200);

  EXPECT_TRUE(eventually([&] { return idle.told_to_go_away() && idle.closed(); }));
}

TEST_F(Http2Client, MaySendNothingOnAStreamThatItEndedOrSkipped) {
  constexpr std::uint32_t protocol_error = 1, stream_closed = 5;
  const Frame data{Frame::data, Frame::end_stream, 5, "late"};
  const auto error_after = [&](bool resets, const Frame& late) {
    Socket raw = connect_raw();
    if (resets) {
      raw.send(request_frame(5, {}, Frame::end_headers).bytes() +
               Frame{Frame::rst_stream, 0, 5, big_endian(8)}.bytes());
    } else {
      raw.send(request_frame(5).bytes());
      while ((read_frame(raw, Frame::data).value().flags & Frame::end_stream) == 0) {
      }
    }
    raw.send(late.bytes());
    return resets ? read_frame(raw, Frame::rst_stream).value().payload
                  : read_frame(raw, Frame::goaway).value().payload.substr(4, 4);
  };

  for (const bool resets : {false, true}) {
    EXPECT_EQ(error_after(resets, data), big_endian(stream_closed));
    EXPECT_EQ(error_after(resets, request_frame(5)), big_endian(stream_closed));
  }
  EXPECT_EQ(error_after(false, request_frame(3)), big_endian(protocol_error));
}

TEST_F(Http2Client, MayFinishAnUploadThatHasItsReply) {
  ASSERT_TRUE(gateway.reload(respond_with("early")).ok());
  Socket raw = connect_raw();
  raw.send(request_frame(1, {}, Frame::end_headers).bytes());
  ASSERT_EQ(read_frame(raw, Frame::data).value().payload, "early");

  raw.send(Frame{Frame::data, 0, 1, "more"}.bytes() +
           Frame{Frame::data, Frame::end_stream, 1, "end"}.bytes() + request_frame(3).bytes());

  EXPECT_EQ(read_frame(raw, Frame::data).value().stream, 3U);
}

}  // namespace
}  // namespace tidegate::test
