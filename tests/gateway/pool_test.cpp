#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "support/backend.hpp"
#include "support/test_gateway.hpp"

namespace tidegate::test {
namespace {

/// One client connection, and so one worker and one pool, before a backend that the test plays.
class UpstreamPool : public testing::Test {
 protected:
  /// Answers a request that must come on a new upstream connection, and gives that connection.
  Socket serve_anew(const Request& request = {}, std::string_view headers = "",
                    std::string_view excess = "") {
    Call call = client.start(request);
    Socket upstream = backend.accept();
    read_request(upstream);
    upstream.send(std::string("HTTP/1.1 200 OK\r\n")
                      .append(headers)
                      .append("Content-Length: 2\r\n\r\nok")
                      .append(excess));
    EXPECT_EQ(call.reply().summary(), "200 ok");
    return upstream;
  }

  const Request payment{.method = "POST", .body = "pay"};
  Listener backend;
  TestGateway gateway{proxy_to(backend, "retries: off, pool: {idle_timeout: 1h}")};
  Client client = gateway.client();
};

TEST_F(UpstreamPool, NoticesThatAnIdleConnectionWasClosed) {
  Socket idle = serve_anew();
  idle.close_sending();
  ASSERT_TRUE(idle.ends());

  serve_anew(payment);
}

TEST_F(UpstreamPool, RetiresAConnectionThatTheBackendSaysItWillClose) {
  EXPECT_TRUE(serve_anew({}, "Keep-Alive: timeout=2\r\n").ends());
  serve_anew(payment);
}

TEST_F(UpstreamPool, RetiresAConnectionAfterItsOwnIdleTimeout) {
  ASSERT_TRUE(gateway.reload(proxy_to(backend, "pool: {idle_timeout: 50ms}")).ok());
  EXPECT_TRUE(serve_anew().ends());
}

TEST_F(UpstreamPool, HonoursConnectionClose) {
  const Socket closing = serve_anew({}, "Connection: close\r\n");
  serve_anew(payment);
}

TEST_F(UpstreamPool, NeverGivesOneClientWhatWasLeftOverFromAnother) {
  const Socket tainted = serve_anew({}, "", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray");
  serve_anew();
}

TEST_F(UpstreamPool, ResendsAnIdempotentRequestThatMetAStaleConnection) {
  Socket stale = serve_anew();
  Call call = client.start({.method = "PUT", .body = "again"});
  read_request(stale);
  stale.close();

  Socket fresh = backend.accept();
  EXPECT_EQ(read_request(fresh).body, "again");
  fresh.send("HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_EQ(call.reply().summary(), "204");
}

TEST_F(UpstreamPool, NeverResendsAPost) {
  Socket stale = serve_anew();
  Call call = client.start(payment);
  read_request(stale);
  stale.close();

  EXPECT_EQ(call.reply().summary(), "502 upstream_reset");
  EXPECT_FALSE(backend.try_accept());
}

TEST_F(UpstreamPool, DropsAConnectionWhoseUploadWasNotFinished) {
  Call call = client.open({.method = "POST", .headers = {{"Content-Length", "10"}}});
  call.send("half");
  Socket upstream = backend.accept();
  upstream.read_until("half");
  upstream.send("HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
  ASSERT_EQ(call.reply().status, 403);

  call.cancel();

  EXPECT_TRUE(upstream.ends());
}

TEST(UpstreamPoolSize, KeepsNoMoreThanMaxIdle) {
  Gate gate;
  Backend backend(held(gate));
  TestGateway gateway(proxy_to(backend, "pool: {max_idle: 2, idle_timeout: 1h}") + "server: {workers: 1}");
  std::vector<Call> calls;
  while (calls.size() < 5) calls.push_back(gateway.start());
  ASSERT_TRUE(backend.await(5));

  gate.open();

  for (Call& call : calls) EXPECT_EQ(call.reply().status, 200);
  EXPECT_TRUE(eventually([&] { return backend.open_connections() == 2; }));
  EXPECT_EQ(gateway.get().status, 200);
  EXPECT_EQ(backend.connections(), 5);
}

TEST(WarmConnection, CarriesTheRequestOfAClientThatClosesAtOnce) {
  Listener listener;
  const TestGateway gateway(proxy_to(listener) + "\nserver: {workers: 1}");
  for (const std::string method : {"GET", "POST"}) {
    Socket client = gateway.connect();
    client.send("GET /first HTTP/1.1\r\nHost: a\r\n\r\n");
    Socket backend = listener.accept();
    backend.read_head();
    backend.send("HTTP/1.1 204 No Content\r\n\r\n");
    client.read_head();

    // The request and the close then share a packet.
    const int on = 1;
    ::setsockopt(client.descriptor(), IPPROTO_TCP, TCP_CORK, &on, sizeof on);
    client.send(method + " /beacon HTTP/1.1\r\nHost: a\r\n\r\n");
    client.close();
    EXPECT_TRUE(backend.read_head().starts_with(method + " /beacon "));
    EXPECT_TRUE(backend.ends());
  }
}

}  // namespace
}  // namespace tidegate::test
