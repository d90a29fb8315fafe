#include <array>

#include <gmock/gmock.h>
#include <sys/socket.h>

#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

std::string trusting(const std::string& address, const std::string& more = "") {
  return proxy_to(address,
                  yaml("tls: {ca: $1}, pool: {max_idle: 0}, retries: off$2", authority().ca(), more)) +
         "server: {workers: 1}";
}

/// The length of the first TLS record, which stays unread.
int hello_size(const Socket& socket) {
  std::array<unsigned char, 5> head{};
  EXPECT_TRUE(eventually(
      [&] { return ::recv(socket.descriptor(), head.data(), head.size(), MSG_PEEK | MSG_DONTWAIT) == 5; }));
  return head[3] << 8 | head[4];
}

TEST(UpstreamSession, IsNotOfferedAgainAfterAHandshakeWithItFailsOrHangs) {
  for (const bool hangs : {false, true}) {
    const TlsContext context = make_context(ServerTls{});
    std::atomic<int> size_without_session = 0;
    const RawBackend backend([&](Socket& socket, int connection) {
      if (connection == 0) size_without_session = hello_size(socket);
      if (hello_size(socket) != size_without_session) {
        if (hangs) socket.read_to_end();
        return;
      }
      socket.accept_tls(context);
      sends("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")(socket, connection);
    });
    TestGateway gateway(trusting(backend.address()));
    ASSERT_EQ(gateway.get().status, 200);

    ASSERT_EQ(gateway.get().status, 502);

    EXPECT_EQ(gateway.get().status, 200);
  }
}

TEST(UpstreamSession, EndsWithTheServersCertificate) {
  const Backend backend(answer(), {.tls = ServerTls{authority().issue({"127.0.0.1"}, 5s)}});
  TestGateway gateway(trusting(backend.address()));
  ASSERT_EQ(tally(gateway, 2), (Tally{{"200 ok", 2}}));
  ASSERT_TRUE(backend.last().tls.resumed);

  EXPECT_TRUE(eventually([&] { return gateway.get().summary() == "502 upstream_tls"; }));
}

}  // namespace
}  // namespace tidegate::test
