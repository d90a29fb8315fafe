#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "support/backend.hpp"
#include "support/test_gateway.hpp"

namespace tidegate::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;
using testing::StartsWith;

std::string text_of(const boost::json::object& entry, const char* key) {
  return entry.at(key).as_string().c_str();
}

TEST(AccessLogLine, DescribesTheExchange) {
  Backend backend(answer("made", 201));
  TestGateway gateway(proxy_to(backend, "", "match: {prefix: /api}, rewrite: {prefix: /, host: inner.test}") +
                      "listeners: [{name: public, address: \"127.0.0.1:0\"}]");

  const Reply reply = gateway.post("/api/orders?a=1", "two hats", {{"User-Agent", "probe/1"}});

  const auto entry = gateway.access_log().at(0);
  const boost::json::object expected{{"listener", "public"},
                                     {"client", "127.0.0.1"},
                                     {"method", "POST"},
                                     {"host", "gateway.test"},
                                     {"target", "/api/orders?a=1"},
                                     {"protocol", "HTTP/1.1"},
                                     {"status", 201},
                                     {"bytes_in", 8},
                                     {"bytes_out", 4},
                                     {"route", "all"},
                                     {"upstream", "app"},
                                     {"attempts", 1},
                                     {"user_agent", "probe/1"}};
  for (const auto& field : expected) EXPECT_EQ(entry.at(field.key()), field.value()) << field.key();
  EXPECT_EQ(text_of(entry, "request_id"), reply.headers.get("X-Request-Id"));
  EXPECT_EQ(text_of(entry, "endpoint"), backend.address());
  EXPECT_THAT(text_of(entry, "time"), MatchesRegex("20[0-9-]{8}T[0-9:]{8}[.][0-9]{6}Z"));
  EXPECT_GE(entry.at("duration_ms").to_number<double>(), entry.at("upstream_ms").to_number<double>());
}

TEST(AccessLogLine, GivesTheCauseThatTheClientIsNotTold) {
  ClosedPort nobody;
  TestGateway gateway(proxy_to(nobody));
  gateway.get();

  const auto entry = gateway.access_log().at(0);
  EXPECT_EQ(entry.at("status"), 502);
  EXPECT_EQ(entry.at("reason"), "upstream_connect");
  EXPECT_THAT(lower(text_of(entry, "error")), HasSubstr("refused"));
}

TEST(AccessLogLine, IsWrittenForARequestThatCouldNotBeRead) {
  TestGateway gateway(respond_with("ok"));
  send_raw(gateway.port(), "\x01\xff\"\\ nonsense\r\n\r\n");

  EXPECT_EQ(gateway.access_log().at(0).at("reason"), "bad_request");
}

TEST(AccessLogLine, IsJsonWhateverTheClientSent) {
  TestGateway gateway(respond_with("ok"));
  gateway.get("/\"\\", {{"User-Agent", "caf\xc3\xa9 \"}\\\t\xff\xc0\xaf\xed\xa0\x80 end"}});

  const auto entry = gateway.access_log().at(0);
  EXPECT_EQ(text_of(entry, "target"), "/\"\\");
  EXPECT_THAT(text_of(entry, "user_agent"), AllOf(StartsWith("caf\xc3\xa9 \"}\\\t"), EndsWith(" end")));
}

TEST(AccessLogLine, HoldsNoCredential) {
  TestGateway gateway(respond_with("ok"));
  gateway.fetch({.target = "http://user:sesame@gateway.test/",
                 .headers = {{"Authorization", "Bearer sesame"}, {"Cookie", "id=sesame"}}});
  gateway.access_log();

  EXPECT_THAT(read_file(gateway.access_log_file()), Not(HasSubstr("sesame")));
}

TEST(AccessLogFile, HasOneLineForEachRequestAndNoneForAdminPages) {
  TestGateway gateway(respond_with("ok"));
  gateway.admin("GET", "/healthz");
  for (int i = 0; i < 50; ++i) gateway.get("/" + std::to_string(i));

  const auto entries = gateway.access_log(50);
  std::set<std::string> targets;
  for (const auto& entry : entries) targets.insert(text_of(entry, "target"));
  EXPECT_EQ(entries.size(), 50U);
  EXPECT_EQ(targets.size(), 50U);
  EXPECT_FALSE(targets.contains("/healthz"));
}

TEST(AccessLogFile, IsReopenedOnAHangUp) {
  TestGateway gateway(respond_with("ok"));
  gateway.get("/before");
  gateway.access_log();
  std::filesystem::rename(gateway.access_log_file(), gateway.access_log_file().string() + ".1");

  gateway.daemon().handle_sighup();
  ASSERT_EQ(gateway.await_metric(R"(config_reloads_total{result="success"})", 1), 1);
  gateway.get("/after");

  EXPECT_EQ(gateway.access_log().at(0).at("target"), "/after");
}

TEST(AccessLogFile, IsAppendedToAndCompleteOnceTheGatewayStops) {
  TempDir dir;
  const auto file = dir.write("access.log", "earlier\n");

  TestGateway(respond_with("ok") + yaml("log: {access: \"$1\"}", file)).get("/last");

  EXPECT_THAT(read_file(file), AllOf(StartsWith("earlier\n"), HasSubstr("/last")));
}

TEST(AccessLogFile, CanBeTurnedOnByAReload) {
  TestGateway gateway(respond_with("ok") + "log: {access: off}");
  Client client = gateway.client();
  client.get("/unlogged");
  ASSERT_EQ(gateway.await_metric(R"(requests_total{route="all",code="200"})", 1), 1);

  ASSERT_TRUE(gateway.reload(respond_with("ok")).ok());
  client.get("/logged");

  EXPECT_EQ(gateway.access_log().at(0).at("target"), "/logged");
}

TEST(AccessLogFile, ThatCannotBeOpenedStopsTheStart) {
  EXPECT_THAT(start_error(respond_with("ok") + "log: {access: missing/access.log}"),
              HasSubstr("missing/access.log"));
}

TEST(AccessLogFile, WhoseReaderStallsLosesLinesAndNoRequests) {
  TempDir dir;
  const auto pipe = dir / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const std::fstream stalled_reader(pipe, std::ios::in | std::ios::out);
  TestGateway gateway(respond_with("ok") + yaml("log: {access: \"$1\"}", pipe));
  Client client = gateway.client();

  EXPECT_TRUE(eventually([&] {
    for (int i = 0; i < 50; ++i) EXPECT_EQ(client.get("/" + std::string(30'000, 'x')).status, 200);
    return HasFailure() || gateway.metric("access_log_dropped_total") > 0;
  }));
}

}  // namespace
}  // namespace tidegate::test
