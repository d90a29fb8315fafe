#include <gmock/gmock.h>

#include "support/grpc.hpp"
#include "support/tokens.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

Request web_request(const std::string& type, std::string body = "") {
  return {.method = "POST",
          .target = "/shop.Orders/Get",
          .headers = {{"Content-Type", type}},
          .body = std::move(body)};
}

std::string trailer_frame(const std::string& lines) {
  return '\x80' + big_endian(lines.size()) + lines;
}

class GrpcWeb : public testing::TestWithParam<std::tuple<Version, std::string>> {
 protected:
  void serve(const std::string& filters, const std::string& keys = "") {
    ASSERT_TRUE(gateway
                    .reload(proxy_to(backend, "protocol: http2, " + std::get<1>(GetParam()) + keys,
                                     "filters: [" + filters + "]"))
                    .ok());
  }
  Client connect() const { return gateway.client({std::get<0>(GetParam())}); }

  Gate gate;
  Backend backend{[](Exchange& exchange) {
    exchange.reply({200,
                    {{"content-type", "application/grpc+proto"}},
                    exchange.read_all().body,
                    {{"grpc-status", "0"}}});
  }};
  TestGateway gateway{respond_with("ok")};
};

TEST_P(GrpcWeb, PutsTheTrailersOfABinaryCallInItsBody) {
  serve("grpc_web");
  const std::string message = grpc_message(noise(300'000));
  const Reply reply = connect().fetch(web_request("application/grpc-web+proto", message));

  EXPECT_EQ(backend.last().headers.get("content-type") + " " + backend.last().headers.get("te"),
            "application/grpc+proto trailers");
  EXPECT_EQ(reply.headers.get("Content-Type"), "application/grpc-web+proto");
  EXPECT_TRUE(reply.body == message + trailer_frame("grpc-status:0\r\n"));
  EXPECT_TRUE(reply.complete && reply.trailers.empty());
}

TEST_P(GrpcWeb, DecodesTextThatIsPaddedAndCutAnywhere) {
  serve("grpc_web");
  const std::string message = grpc_message(noise(200'000));
  const std::string text =
      base64(message.substr(0, 1)) + base64(message.substr(1, 5)) + base64(message.substr(6));
  Client client = connect();
  Call call = client.open(web_request("application/grpc-web-text"));
  for (std::size_t at = 0, size = 1; at < text.size(); at += size, size += size / 2 + 1)
    call.send(text.substr(at, size));
  call.finish();

  const Reply reply = call.reply();
  EXPECT_TRUE(backend.last().body == message);
  EXPECT_EQ(reply.headers.get("Content-Type"), "application/grpc-web-text+proto");
  EXPECT_TRUE(reply.body == base64(message) + base64(trailer_frame("grpc-status:0\r\n")));
}

TEST_P(GrpcWeb, SendsEachMessageAtOnceAndEndsAStalledStreamWithAStatus) {
  serve("grpc_web", ", timeouts: {idle: 500ms}");
  backend.set_handler([&](Exchange& exchange) {
    exchange.send_head(200, {{"content-type", "application/grpc"}});
    exchange.send(grpc_message("hi"));
    exchange.wait(gate);
  });
  Call call = connect().start(web_request("application/grpc-web-text", base64(grpc_message(""))));
  EXPECT_EQ(call.read(12), base64(grpc_message("hi")));
  EXPECT_EQ(call.reply().body, base64(trailer_frame("grpc-status:4\r\ngrpc-message:upstream_timeout\r\n")));
}

TEST_P(GrpcWeb, RefusesInGrpcsOwnWordsWhereverItIsListed) {
  serve("basic_auth, grpc_web");
  const Reply reply = connect().fetch(web_request("application/grpc-web", grpc_message("")));
  EXPECT_EQ(reply.headers.get("grpc-status") + " " + reply.headers.get("Content-Type"),
            "16 application/grpc-web+proto");
  EXPECT_EQ(connect().get().status, 401);
}

TEST_P(GrpcWeb, RefusesTextThatIsNotBase64) {
  serve("grpc_web");
  EXPECT_EQ(connect().fetch(web_request("application/grpc-web-text", "AAAA!!!!")).reason(), "bad_request");
}

INSTANTIATE_TEST_SUITE_P(Over, GrpcWeb,
                         testing::Combine(testing::Values(Version::http1, Version::http2),
                                          testing::Values("bulkhead: off", "bulkhead: {threads: 1}")));

}  // namespace
}  // namespace tidegate::test
