#include <string>
#include <string_view>

#include <gmock/gmock.h>

#include "support/pairing.hpp"

namespace tidegate::test {
namespace {

using namespace std::string_literals;

/// 127.0.0.1 is a stranger here, and 127.0.8.8 a trusted proxy. The other addresses are only ever text.
constexpr const char* trusted_peer = "127.0.8.8";
constexpr const char* trust = "server: {trusted_proxies: [127.0.8.0/24, 198.51.100.7]}\n";

class ForwardedHeaders : public testing::Test {
 protected:
  Headers seen_from(const std::string& peer, Headers headers) {
    EXPECT_EQ(gateway.client({.from = peer}).get("/", std::move(headers)).status, 200);
    return backend.last().headers;
  }

  std::string client_behind(Headers headers) {
    seen_from(trusted_peer, std::move(headers));
    return gateway.access_log(backend.count()).back().at("client").as_string().c_str();
  }

  const Headers claims{{"X-Forwarded-For", "192.0.2.1"},   {"X-Forwarded-Proto", "https"},
                       {"X-Forwarded-Host", "front.test"}, {"x-forwarded-port", "443"},
                       {"Forwarded", "for=192.0.2.1"},     {"X-Real-IP", "192.0.2.1"}};
  Backend backend;
  TestGateway gateway{proxy_to(backend) + trust};
};

TEST_F(ForwardedHeaders, FromAStrangerAreReplaced) {
  const Headers seen = seen_from("127.0.0.1", claims);

  EXPECT_EQ(seen.get("X-Forwarded-For"), "127.0.0.1");
  EXPECT_EQ(seen.get("X-Forwarded-Proto"), "http");
  EXPECT_EQ(seen.get("X-Forwarded-Host"), "gateway.test");
  for (const char* name : {"X-Forwarded-Port", "Forwarded", "X-Real-IP"})
    EXPECT_FALSE(seen.has(name)) << name;
  EXPECT_EQ(gateway.access_log().at(0).at("client"), "127.0.0.1");
}

TEST_F(ForwardedHeaders, FromATrustedProxyAreKeptAndExtended) {
  const Headers seen = seen_from(trusted_peer, claims);

  EXPECT_EQ(seen.get("X-Forwarded-For"), "192.0.2.1, 127.0.8.8");
  for (const auto& [name, value] : claims) {
    if (name == "X-Forwarded-For") continue;
    EXPECT_EQ(seen.get(name), value);
  }
}

TEST_F(ForwardedHeaders, TheClientIsTheRightmostUntrustedEntry) {
  EXPECT_EQ(client_behind({{"X-Forwarded-For", "192.0.2.66, 192.0.2.1,198.51.100.7"}}), "192.0.2.1");
  EXPECT_EQ(client_behind({{"X-Forwarded-For", "192.0.2.66"}, {"X-Forwarded-For", "192.0.2.1"}}),
            "192.0.2.1");
  EXPECT_EQ(client_behind({{"X-Forwarded-For", "2001:db8::1"}}), "2001:db8::1");
  EXPECT_EQ(client_behind({}), trusted_peer);
}

TEST_F(ForwardedHeaders, NothingBeyondAnUnreadableEntryIsBelieved) {
  EXPECT_EQ(client_behind({{"X-Forwarded-For", "192.0.2.66, unknown"}}), trusted_peer);
}

TEST_F(ForwardedHeaders, ARequestIdIsMadeAndSentBothWays) {
  const std::string id = gateway.get().headers.get("X-Request-Id");

  EXPECT_NE(id, "");
  EXPECT_EQ(backend.last().headers.get("X-Request-Id"), id);
  EXPECT_NE(gateway.get().headers.get("X-Request-Id"), id);
}

TEST_F(ForwardedHeaders, ARequestIdIsKeptAndNotDoubled) {
  backend.set_handler(answer_with({.headers = {{"X-Request-Id", "trace-7"}}}));

  EXPECT_EQ(gateway.get("/", {{"X-Request-Id", "trace-7"}}).headers.get("X-Request-Id"), "trace-7");
  EXPECT_EQ(backend.last().headers.get("X-Request-Id"), "trace-7");
}

std::string version2(char command, char family, const std::string& payload) {
  return "\r\n\r\n\0\r\nQUIT\n"s + command + family + '\0' + static_cast<char>(payload.size()) + payload;
}

class ProxyProtocolListener : public testing::Test {
 protected:
  /// The client address that the backend is told, or "refused".
  std::string client_after(const std::string& header, const std::string& peer = trusted_peer) {
    Socket client = Socket::connect(gateway.port(), peer);
    client.send(header + "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
    return read_reply(client).status == 200 ? backend.last().headers.get("X-Forwarded-For") : "refused";
  }

  const std::string version1 = "PROXY TCP4 192.0.2.1 192.0.2.2 4000 80\r\n";
  const std::string ports = "\x0f\xa0\x01\xbb";
  const std::string ipv4_pair = "\xc0\0\2\1\xc0\0\2\2"s + ports;
  Backend backend;
  TestGateway gateway{proxy_to(backend) + trust +
                      "listeners: [{address: \"127.0.0.1:0\", proxy_protocol: true}]"};
};

TEST_F(ProxyProtocolListener, Version1NamesTheClient) {
  EXPECT_EQ(client_after(version1), "192.0.2.1");
  EXPECT_EQ(client_after("PROXY TCP6 2001:db8::1 2001:db8::2 4000 80\r\n"), "2001:db8::1");
  EXPECT_EQ(client_after("PROXY UNKNOWN\r\n"), trusted_peer);
}

TEST_F(ProxyProtocolListener, Version2NamesTheClient) {
  const std::string ipv6 = "\x20\x01\x0d\xb8" + std::string(11, '\0') + '\1';
  const std::string padding = "\4\0\2\0\0"s;

  EXPECT_EQ(client_after(version2(0x21, 0x11, ipv4_pair)), "192.0.2.1");
  EXPECT_EQ(client_after(version2(0x21, 0x11, ipv4_pair + padding)), "192.0.2.1");
  EXPECT_EQ(client_after(version2(0x21, 0x21, ipv6 + ipv6 + ports)), "2001:db8::1");
  EXPECT_EQ(client_after(version2(0x20, 0x00, "")), trusted_peer);
}

TEST_F(ProxyProtocolListener, IsNotBelievedFromAStranger) {
  EXPECT_EQ(client_after(version1, "127.0.0.1"), "refused");
}

TEST_F(ProxyProtocolListener, AMalformedHeaderEndsTheConnection) {
  for (const std::string& header :
       {"PROXY TCP4 nonsense 192.0.2.2 4000 80\r\n"s, "PROXY TCP4 192.0.2.1\r\n"s,
        "PROXY " + std::string(200, 'x'), version2(0x21, 0x11, "\1\2"), version2(0x31, 0x11, ipv4_pair)}) {
    EXPECT_EQ(client_after(header), "refused") << testing::PrintToString(header);
  }
}

TEST_F(ProxyProtocolListener, ComesBeforeTls) {
  TestGateway secure(proxy_to(backend) + trust + tls_listener() + "    proxy_protocol: true\n");
  Socket client = Socket::connect(secure.port(), trusted_peer);
  client.send(version1);
  client.connect_tls({});
  client.send("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");

  ASSERT_EQ(read_reply(client).status, 200);
  EXPECT_EQ(backend.last().headers.get("X-Forwarded-For"), "192.0.2.1");
}

TEST(ProxyHeaderFields, SayWhetherTheClientUsedTls) {
  const Backend backend;
  TestGateway gateway(proxy_to(backend) + trust +
                      "listeners: [{address: \"127.0.0.1:0\", proxy_protocol: true}]");
  const auto proto_after = [&](const std::string& fields) {
    const std::string rest = "\xc0\0\2\1\xc0\0\2\2\x30\x39\1\xbb"s + fields;
    Socket socket = Socket::connect(gateway.port(), trusted_peer);
    socket.send("\r\n\r\n\0\r\nQUIT\n\x21\x11\0"s + static_cast<char>(rest.size()) + rest +
                "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
    EXPECT_EQ(read_reply(socket).status, 200);
    return backend.last().headers.get("X-Forwarded-Proto");
  };

  EXPECT_EQ(proto_after("\1\0\2h2\x20\0\5\1\0\0\0\0"s), "https");
  EXPECT_EQ(proto_after("\x20\0\5\0\0\0\0\0"s), "http");
  EXPECT_EQ(proto_after("\x20\0\x40\1"s), "http");
}

}  // namespace
}  // namespace tidegate::test
