#include <gmock/gmock.h>

#include "support/config_folder.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

std::string offering(const std::string& protocols, const std::string& method = "POST") {
  return method + " /exec HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: " + protocols +
         "\r\nContent-Length: 0\r\n\r\n";
}

std::string switching_to(const std::string& protocol) {
  return "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + protocol + "\r\n\r\n";
}

TEST(Upgrades, TunnelAListedProtocol) {
  for (const char* upstream : {"", "protocol: http2", "bulkhead: {threads: 1}"}) {
    Listener backend;
    const TestGateway gateway(proxy_to(backend, upstream, "upgrades: [SPDY/3.1]"));
    Socket client = gateway.connect();
    client.send(offering("h2c, spdy/3.1"));
    Socket server = backend.accept();
    EXPECT_EQ(read_request(server).headers.get("Upgrade"), "SPDY/3.1");
    server.send(switching_to("SPDY/3.1") + "hello");
    EXPECT_EQ(read_reply(client).headers.get("Upgrade"), "SPDY/3.1");
    EXPECT_EQ(client.read(5), "hello");
    client.send("back");
    EXPECT_EQ(server.read(4), "back");
  }
}

TEST(Upgrades, DropAnyOtherAndKeepTheConnection) {
  Backend backend;
  const TestGateway gateway(proxy_to(backend, "", "upgrades: [tcp]"));
  Socket client = gateway.connect();
  client.send(offering("SPDY/3.1") + offering("websocket", "GET") + offering("h2c", "GET"));
  for (int left = 3; left > 0; --left) EXPECT_EQ(read_reply(client).summary(), "200 ok");
  for (const Request& seen : backend.requests()) EXPECT_FALSE(seen.headers.has("Upgrade"));
}

TEST(Upgrades, RefuseAnUpstreamThatSwitchesToAnother) {
  const RawBackend backend(sends(switching_to("h2c")));
  const TestGateway gateway(proxy_to(backend, "", "upgrades: [tcp]"));
  EXPECT_EQ(send_raw(gateway.port(), offering("tcp, h2c")).summary(), "502 upstream_protocol");
}

TEST(Upgrades, NeverListHttpItself) {
  for (const char* token : {"h2c", "H2C", "HTTP/2.0", "TLS/1.0"})
    EXPECT_THAT(ConfigFolder().errors(proxy_to("a:1", "", yaml("upgrades: [$1]", token))),
                HasSubstr("past every route"))
        << token;
}

}  // namespace
}  // namespace tidegate::test
