#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "support/traffic.hpp"
#include "tidegate/base/descriptor.hpp"

namespace tidegate::test {
namespace {

TEST(ColdHttp2Pool, KeepsToTheEndpointsLimitOnStreams) {
  for (const std::string threads : {"0", "1"}) {
    Gate gate;
    Backend backend(held(gate), {.max_streams = 10});
    TestGateway gateway(
        proxy_to(backend,
                 "protocol: http2, retries: off, bulkhead: {max_concurrent: 200, threads: " + threads + "}",
                 "filters: [{fault: {delay: 200ms}}]") +
        "server: {workers: 1}");
    Client client = gateway.client({.version = Version::http2});
    std::vector<Call> calls;
    while (calls.size() < 100) calls.push_back(client.start({.method = "POST", .body = "an order"}));

    EXPECT_TRUE(backend.await(100));
    gate.open();

    EXPECT_EQ(tally(calls), (Tally{{"200 ok", 100}}));
    EXPECT_EQ(backend.connections(), 10);
    EXPECT_EQ(shown(gateway, "upstreams/app/endpoints/" + backend.address() + "/attempts"), "100");
  }
}

class FullBacklog : public testing::Test {
 protected:
  FullBacklog() {
    sockaddr_un address{AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path);
    EXPECT_EQ(::bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    EXPECT_EQ(::listen(listener.get(), 0), 0);
  }

  TempDir dir;
  std::string path = dir / "app.sock";
  Descriptor listener{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)};
};

TEST_F(FullBacklog, OfAUnixSocketIsWaitedOut) {
  TestGateway gateway(proxy_to("unix:" + path, "retries: off, timeouts: {connect: 20s}"));
  std::vector<Call> calls = start_calls(gateway, 5);
  ASSERT_EQ(await_shown(gateway, "upstreams/app/bulkhead/active", "5"), "5");

  for (int i = 0; i < 5; ++i) {
    int accepted = -1;
    ASSERT_TRUE(eventually([&] { return (accepted = ::accept(listener.get(), nullptr, nullptr)) >= 0; }));
    Socket socket(accepted);
    sends("HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok")(socket, i);
  }

  EXPECT_EQ(tally(calls), (Tally{{"200 ok", 5}}));
}

TEST_F(FullBacklog, IsAFailureOnceTheConnectTimeoutPasses) {
  TestGateway gateway(proxy_to("unix:" + path, "retries: off, timeouts: {connect: 50ms}"));
  const Call in_backlog = gateway.start();
  ASSERT_EQ(await_shown(gateway, "upstreams/app/bulkhead/active", "1"), "1");

  EXPECT_EQ(gateway.get().summary(), "502 upstream_connect");
}

}  // namespace
}  // namespace tidegate::test
