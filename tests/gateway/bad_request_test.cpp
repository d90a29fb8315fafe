#include <ostream>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/backend.hpp"
#include "support/test_gateway.hpp"

namespace tidegate::test {
namespace {

using testing::AnyOf;

using namespace std::string_literals;

struct BadInput {
  const char* name;
  std::string bytes;
};

std::ostream& operator<<(std::ostream& out, const BadInput& input) {
  return out << input.name;
}

std::string post_with(const std::string& headers, const std::string& body = "0\r\n\r\n") {
  return "POST / HTTP/1.1\r\nHost: a.test\r\n" + headers + "\r\n\r\n" + body;
}

std::string chunks(const std::string& body) {
  return post_with("Transfer-Encoding: chunked", body);
}

std::vector<BadInput> bad_inputs() {
  return {
      {"LengthAndChunked", post_with("Content-Length: 5\r\nTransfer-Encoding: chunked")},
      {"ChunkedAndLength", post_with("Transfer-Encoding: chunked\r\nContent-Length: 5")},
      {"TwoLengths", post_with("Content-Length: 5\r\nContent-Length: 4")},
      {"ListOfLengths", post_with("Content-Length: 5, 4")},
      {"SignedLength", post_with("Content-Length: +5")},
      {"NegativeLength", post_with("Content-Length: -1")},
      {"HexLength", post_with("Content-Length: 0x5")},
      {"EmptyLength", post_with("Content-Length:")},
      {"OverflowingLength", post_with("Content-Length: 18446744073709551621")},
      {"UnchunkedCoding", post_with("Transfer-Encoding: gzip")},
      {"ChunkedNotLast", post_with("Transfer-Encoding: chunked, gzip")},
      {"ChunkedTwice", post_with("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked")},
      {"ChunkedOnHttp10", "POST / HTTP/1.0\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"},
      {"SpaceBeforeColon", post_with("Transfer-Encoding : chunked")},
      {"NoColon", post_with("Nonsense")},
      {"EmptyName", post_with(": value")},
      {"NulInValue", post_with("X-A: a\0b"s)},
      {"CarriageReturnInValue", post_with("X-A: a\rContent-Length: 5")},
      {"NoHost", "GET / HTTP/1.1\r\n\r\n"},
      {"TwoHosts", post_with("Host: b.test")},
      {"PathInHost", "GET / HTTP/1.1\r\nHost: a.test/admin\r\n\r\n"},
      {"SpaceInTarget", "GET /a b HTTP/1.1\r\nHost: a.test\r\n\r\n"},
      {"ControlInTarget", "GET /a\x01 HTTP/1.1\r\nHost: a.test\r\n\r\n"},
      {"RelativeTarget", "GET a HTTP/1.1\r\nHost: a.test\r\n\r\n"},
      {"BadMethod", "G(T / HTTP/1.1\r\nHost: a.test\r\n\r\n"},
      {"NotHttp", "SSH-2.0-OpenSSH_9.2\r\n\r\n"},
      {"ChunkSizeNotHex", chunks("zz\r\nhi\r\n0\r\n\r\n")},
      {"ChunkSizeOverflows", chunks("10000000000000002\r\nhi\r\n0\r\n\r\n")},
      {"ChunkLongerThanItSays", chunks("2\r\nhello\r\n0\r\n\r\n")},
      {"ChunkLineEndsInBareNewline", chunks("2;a\nhi\r\n0\r\n\r\n")},
  };
}

using BadRequest = testing::TestWithParam<BadInput>;
INSTANTIATE_TEST_SUITE_P(With, BadRequest, testing::ValuesIn(bad_inputs()),
                         testing::PrintToStringParamName());

TEST_P(BadRequest, GetsA400AndEndsOnlyItsOwnConnection) {
  Backend backend;
  TestGateway gateway(proxy_to(backend));
  Client bystander = gateway.client();
  Socket client = gateway.connect();

  client.send(GetParam().bytes + "GET /next HTTP/1.1\r\nHost: a.test\r\n\r\n");

  EXPECT_EQ(read_reply(client).summary(), "400 bad_request");
  EXPECT_TRUE(client.ends());
  EXPECT_EQ(bystander.get("/fine").summary(), "200 ok");
  for (const Request& seen : backend.requests())
    EXPECT_EQ(seen.complete, seen.target == "/fine") << seen.target;
}

class Oversized : public testing::Test {
 protected:
  Backend backend;
  TestGateway gateway{proxy_to(backend) + "server: {max_header_size: 8KiB}"};
};

TEST_F(Oversized, OneHeaderGetsA431) {
  EXPECT_EQ(gateway.get("/", {{"X-Large", std::string(7 << 10, 'x')}}).summary(), "200 ok");
  EXPECT_EQ(gateway.get("/", {{"X-Large", std::string(9 << 10, 'x')}}).summary(), "431 header_too_large");
}

TEST_F(Oversized, TheLimitIsOnAllHeadersTogether) {
  EXPECT_EQ(gateway.get("/", Headers(90, {"X-Small", std::string(100, 'x')})).summary(),
            "431 header_too_large");
}

TEST_F(Oversized, AHeadThatNeverEndsIsRefusedOnTheWay) {
  EXPECT_EQ(send_raw(gateway.port(), "GET /" + std::string(64 << 10, 'x')).summary(), "414 header_too_large");
  EXPECT_EQ(send_raw(gateway.port(), "GET / HTTP/1.1\r\nX: " + std::string(64 << 10, 'x')).summary(),
            "431 header_too_large");
}

TEST_F(Oversized, ChunkLinesAndTrailersAreBoundedToo) {
  const std::string endless(256 << 10, 'x');
  EXPECT_THAT(send_raw(gateway.port(), chunks("2;" + endless)).status, AnyOf(400, 431));
  EXPECT_THAT(send_raw(gateway.port(), chunks("0\r\nX-Large: " + endless)).status, AnyOf(400, 431));
}

TEST(MaxConnections, TurnsAwayTheExcessUntilThereIsRoom) {
  TestGateway gateway(respond_with("ok") + "server: {max_connections: 2}");
  Client first = gateway.client();
  {
    Client second = gateway.client();
    ASSERT_EQ(first.get().status, 200);
    ASSERT_EQ(second.get().status, 200);

    EXPECT_EQ(gateway.get().summary(), "503 too_many_connections");
    EXPECT_EQ(first.get().status, 200);
    EXPECT_EQ(gateway.admin("GET", "/healthz").status, 200);
  }
  EXPECT_TRUE(eventually([&] { return gateway.get().status == 200; }));
}

TEST(RefusalStatus, IsFourFourteenForALongTargetInEitherVersion) {
  TestGateway gateway(respond_with("ok") + "server: {max_header_size: 2KiB}");
  for (const Version version : {Version::http1, Version::http2}) {
    EXPECT_EQ(gateway.client({.version = version}).get("/" + std::string(3000, 'a')).summary(),
              "414 header_too_large");
    EXPECT_EQ(gateway.client({.version = version}).get("/", {{"X-Long", std::string(3000, 'a')}}).summary(),
              "431 header_too_large");
  }
}

TEST(RefusalStatus, IsFiveOhOneForAnUnknownTransferCoding) {
  TestGateway gateway(respond_with("ok"));
  const auto status_for = [&](const std::string& codings) {
    Socket socket = gateway.connect();
    socket.send("POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: " + codings + "\r\n\r\n0\r\n\r\n");
    const int status = read_reply(socket).status;
    EXPECT_TRUE(socket.ends());
    return status;
  };

  EXPECT_EQ(status_for("gzip, chunked"), 501);
  EXPECT_EQ(status_for("novel"), 501);
  EXPECT_EQ(status_for("chunked, gzip"), 400);
  EXPECT_EQ(status_for("chunked, chunked"), 400);
}

}  // namespace
}  // namespace tidegate::test
