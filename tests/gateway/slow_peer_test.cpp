#include <gmock/gmock.h>

#include "support/traffic.hpp"

namespace tidegate::test {

namespace {

TEST(SlowPeer, AReaderThatKeepsReadingIsNotSilent) {
  Backend backend(answer(noise(16 << 20)));
  TestGateway gateway(proxy_to(backend, "timeouts: {idle: 1500ms}"));
  Socket client = gateway.connect();
  client.send("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");

  // Too slowly for the socket to ask for more within `idle`.
  for (const Stopwatch watch; watch.seconds() < 3.5; std::this_thread::sleep_for(100ms))
    client.read(24 * 1024);

  EXPECT_EQ(gateway.metric(R"(bulkhead_active{upstream="app"})"), 1);
}

TEST(SlowPeer, ABackendThatStopsReadingSmallPiecesIsTheOneAtFault) {
  Listener backend;
  TestGateway gateway(proxy_to(backend, "retries: off, timeouts: {response: 500ms}"));
  Socket client = gateway.connect();
  client.send("POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1000000000\r\n\r\n");
  const Socket unread = backend.accept();

  const std::string piece(8192, 'x');
  while (client.try_send(piece).value_or(0) > 0) std::this_thread::sleep_for(1ms);

  EXPECT_THAT(client.read_head(), testing::StartsWith("HTTP/1.1 504"));
}

TEST(SlowPeer, AStrayByteDoesNotCutTheLastReply) {
  const std::string body = noise(1 << 20);
  Backend backend(answer(body));
  TestGateway gateway(proxy_to(backend));
  Socket client = gateway.connect();
  client.send("GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n");
  ASSERT_TRUE(backend.await(1));
  client.send("\r\n");

  client.read_head();

  EXPECT_TRUE(client.read_to_end() == body);
}

TEST(SlowPeer, AStalledUploadThatTheBackendGivesUpOnOpensNoBreaker) {
  Listener backend;
  TestGateway gateway(proxy_to(backend, "breaker: {min_requests: 1}"));
  Socket client = gateway.connect();
  client.send("POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 10\r\n\r\nx");
  Socket served = backend.accept();
  served.read_head();

  std::this_thread::sleep_for(300ms);  // The backend's own deadline.
  served.send("HTTP/1.1 504 Gateway Timeout\r\nContent-Length: 0\r\n\r\n");

  EXPECT_THAT(client.read_head(), testing::StartsWith("HTTP/1.1 504"));
  EXPECT_EQ(shown(gateway, "upstreams/app/breaker/state"), "closed");
}

TEST(LargeReply, ArrivesWholeOnMoreConnectionsThanThereArePipes) {
  const std::string body = noise(6 << 20);
  Backend backend(answer(body));
  TestGateway gateway(proxy_to(backend) + "server: {workers: 1}");

  for (Call& call : start_calls(gateway, 20)) EXPECT_TRUE(call.reply().body == body);
}

TEST(LargeReply, ThatIsCutShortNeverLooksWhole) {
  RawBackend backend(sends("HTTP/1.1 200 OK\r\nContent-Length: 3000000\r\n\r\n" + noise(2'000'000)));

  EXPECT_FALSE(TestGateway(proxy_to(backend)).get().complete);
}

}  // namespace

}  // namespace tidegate::test
