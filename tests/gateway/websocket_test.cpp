#include <future>
#include <string>
#include <string_view>

#include <gmock/gmock.h>

#include "support/pairing.hpp"

namespace tidegate::test {
namespace {

constexpr std::string_view handshake =
    "GET /chat HTTP/1.1\r\nHost: a.test\r\nConnection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";
constexpr std::string_view switching =
    "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n";
constexpr std::string_view hello_frame = "\x81\x05hello";

struct Tunnel {
  bool carries(std::string_view bytes) {
    return client.send(bytes) && upstream.read(bytes.size()) == bytes && upstream.send(bytes) &&
           client.read(bytes.size()) == bytes;
  }

  Socket client;
  Socket upstream;
};

class WebSocket : public testing::Test {
 protected:
  /// Stops where the backend has read the handshake.
  Tunnel ask(Socket client) {
    client.send(handshake);
    Tunnel tunnel{std::move(client), backend.accept()};
    seen = read_request(tunnel.upstream);
    return tunnel;
  }

  Tunnel open(Socket client) {
    Tunnel tunnel = ask(std::move(client));
    tunnel.upstream.send(switching);
    EXPECT_EQ(read_reply(tunnel.client).status, 101);
    return tunnel;
  }

  Listener backend;
  TestGateway gateway{proxy_to(backend)};
  Request seen;
};

TEST_F(WebSocket, PassesTheHandshakeAndAFrameThatCameWithIt) {
  Tunnel tunnel = ask(gateway.connect());
  EXPECT_EQ(lower(seen.headers.get("Upgrade")), "websocket");
  EXPECT_EQ(lower(seen.headers.get("Connection")), "upgrade");
  EXPECT_EQ(seen.headers.get("Sec-WebSocket-Key"), "dGhlIHNhbXBsZSBub25jZQ==");

  tunnel.upstream.send(std::string(switching).append(hello_frame));

  const Reply reply = read_reply(tunnel.client);
  EXPECT_EQ(reply.status, 101);
  EXPECT_EQ(lower(reply.headers.get("Upgrade")), "websocket");
  EXPECT_EQ(lower(reply.headers.get("Connection")), "upgrade");
  EXPECT_EQ(reply.headers.get("Sec-WebSocket-Accept"), "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
  EXPECT_EQ(tunnel.client.read(hello_frame.size()), hello_frame);
}

TEST_F(WebSocket, CarriesBulkBothWaysAtOnce) {
  Tunnel tunnel = open(gateway.connect());
  const std::string up = noise(4 << 20, 1);
  const std::string down = noise(4 << 20, 2);

  auto sending_up = std::async(std::launch::async, [&] { tunnel.client.send(up); });
  auto sending_down = std::async(std::launch::async, [&] { tunnel.upstream.send(down); });

  EXPECT_TRUE(tunnel.client.read(down.size()) == down);
  EXPECT_TRUE(tunnel.upstream.read(up.size()) == up);
}

TEST_F(WebSocket, ARefusalIsAnOrdinaryReply) {
  Tunnel tunnel = ask(gateway.connect());
  tunnel.upstream.send("HTTP/1.1 403 Forbidden\r\nContent-Length: 2\r\n\r\nno");
  EXPECT_EQ(read_reply(tunnel.client).summary(), "403 no");

  // What follows is still HTTP, and so is checked.
  tunnel.client.send("GET / HTTP/1.1\r\n\r\n");
  EXPECT_EQ(read_reply(tunnel.client).summary(), "400 bad_request");
}

TEST_F(WebSocket, EitherSidesLastBytesAndCloseReachTheOther) {
  for (const bool client_leaves : {true, false}) {
    Tunnel tunnel = open(gateway.connect());
    Socket& leaving = client_leaves ? tunnel.client : tunnel.upstream;
    Socket& staying = client_leaves ? tunnel.upstream : tunnel.client;

    leaving.send(hello_frame);
    leaving.close();

    EXPECT_EQ(staying.read_to_end(), hello_frame);
  }
  for (const auto& entry : gateway.access_log(2)) EXPECT_EQ(entry.at("status"), 101);
}

TEST_F(WebSocket, HasNoTimeout) {
  ASSERT_TRUE(gateway
                  .reload(proxy_to(backend, "timeouts: {response: 500ms, idle: 500ms}") +
                          "server: {idle_timeout: 500ms}")
                  .ok());
  Tunnel tunnel = open(gateway.connect());

  EXPECT_TRUE(stays([&] { return !tunnel.client.peer_closed(); }, 700ms));
  EXPECT_TRUE(tunnel.carries(hello_frame));
}

TEST_F(WebSocket, OutlivesItsRouteAndUpstream) {
  Tunnel tunnel = open(gateway.connect());
  ASSERT_TRUE(gateway.reload(respond_with("gone")).ok());
  EXPECT_TRUE(tunnel.carries(hello_frame));
}

TEST_F(WebSocket, UsesHttp1TowardsAnHttp2Upstream) {
  ASSERT_TRUE(gateway.reload(proxy_to(backend, "protocol: http2")).ok());
  EXPECT_TRUE(open(gateway.connect()).carries(hello_frame));
}

TEST_F(WebSocket, WorksOnATlsListener) {
  TestGateway secure(proxy_to(backend) + tls_listener());
  Socket client = secure.connect();
  client.connect_tls({});
  EXPECT_TRUE(open(std::move(client)).carries(hello_frame));
}

TEST(OtherUpgrade, IsDroppedAndTheRequestServed) {
  Backend backend;
  TestGateway gateway(proxy_to(backend));

  const Reply reply = gateway.get(
      "/", {{"Connection", "Upgrade, HTTP2-Settings"}, {"Upgrade", "h2c"}, {"HTTP2-Settings", "AAMAAABk"}});

  EXPECT_EQ(reply.summary(), "200 ok");
  EXPECT_FALSE(backend.last().headers.has("Upgrade"));
  EXPECT_FALSE(backend.last().headers.has("HTTP2-Settings"));
}

constexpr std::string_view going_away = "\x88\x02\x03\xe9";

class DrainedWebSocket : public WebSocket {
 protected:
  Tunnel open_before_drain(std::string_view timeout) {
    EXPECT_TRUE(
        gateway.reload(proxy_to(backend) + "server: {drain_timeout: " + std::string(timeout) + "}").ok());
    return open(gateway.connect());
  }
};

TEST_F(DrainedWebSocket, GetsACloseFrameAndIsLoggedAsDraining) {
  Tunnel tunnel = open_before_drain("1200ms");
  ASSERT_TRUE(tunnel.carries(hello_frame));
  const Gate& drained = gateway.drain();
  EXPECT_EQ(tunnel.client.read(going_away.size()), going_away);
  tunnel.upstream.send(hello_frame);
  EXPECT_TRUE(tunnel.client.ends());
  EXPECT_TRUE(drained.wait());
  const auto line = gateway.access_log().front();
  EXPECT_EQ(line.at("status"), 101);
  EXPECT_EQ(line.at("reason"), "draining");
}

TEST_F(DrainedWebSocket, GetsItEvenWithNoTimeToDrain) {
  Tunnel tunnel = open_before_drain("0s");
  gateway.drain();
  EXPECT_EQ(tunnel.client.read_to_end(), going_away);
}

TEST_F(DrainedWebSocket, GetsNoSecondOneAfterItsServers) {
  Tunnel tunnel = open_before_drain("100ms");
  constexpr std::string_view normal_closure = "\x88\x02\x03\xe8";
  ASSERT_TRUE(tunnel.carries(normal_closure));
  gateway.drain();
  EXPECT_EQ(tunnel.client.read_to_end(), "");
}

}  // namespace
}  // namespace tidegate::test
