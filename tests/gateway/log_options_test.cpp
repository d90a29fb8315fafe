#include <boost/json.hpp>
#include <gmock/gmock.h>

#include "support/config_folder.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

TEST(LogFields, AreTextAndNullWhereMissing) {
  const TestGateway gateway(R"(
      log:
        fields: {'a"b': "{header.X-Tenant}", size: "{response.Content-Length}", what: "{method} {status} {query.token}"}
        mask: [token]
      routes: [{name: all, respond: {body: hello}}])");
  const std::string hostile = "\", \"status\": 500, \"\\\xff";
  Client client = gateway.client();
  client.get("/?a=1&t%6Fken=secret", {{"X-Tenant", hostile}});
  client.get("/");

  const auto lines = gateway.access_log(2);
  EXPECT_EQ(lines[0].at("a\"b"), "\", \"status\": 500, \"\\\ufffd");
  EXPECT_EQ(lines[0].at("status"), 200);
  EXPECT_EQ(lines[0].at("size"), "5");
  EXPECT_EQ(lines[0].at("what"), "GET 200 ***");
  EXPECT_EQ(lines[0].at("target"), "/?a=1&t%6Fken=***");
  EXPECT_TRUE(lines[1].at("a\"b").is_null());
}

TEST(LogFields, ShowNoCredential) {
  const TestGateway gateway(R"(
      log: {fields: {both: "{header.X-API-Key} {header.Authorization}"}}
      consumers: {acme: {api_keys: secret}}
      routes: [{name: all, match: {path: /elsewhere}, filters: [api_key], respond: {}}])");
  gateway.get("/", {{"X-API-Key", "secret"}, {"Authorization", "Bearer secret"}});
  EXPECT_EQ(gateway.access_log().at(0).at("both"), "*** ***");
}

TEST(LogFields, CannotTakeTheNameOfAnyMember) {
  const TestGateway gateway(respond_with("ok"));
  gateway.get();
  const auto lines = gateway.access_log();
  for (const auto& member : lines.front())
    EXPECT_THAT(ConfigFolder().errors(yaml("log: {fields: {$1: a}}", member.key())),
                HasSubstr("have already"))
        << member.key();
}

TEST(LogSampling, DropsOnlyWhatWentWell) {
  const std::string text = R"(
      log: {sample: $1}
      routes:
        - {name: good, match: {path: /good}, respond: {status: 302}}
        - {name: quiet, match: {path: /quiet}, log: false, respond: {status: 404}}
        - {name: bad, match: {path: /bad}, log: false, respond: {status: 500}})";
  TestGateway gateway(yaml(text, 0));
  Client client = gateway.client();
  for (const char* path : {"/good", "/quiet", "/bad", "/none"}) client.get(path);
  auto lines = gateway.access_log(2);
  EXPECT_EQ(lines[0].at("target"), "/bad");
  EXPECT_EQ(lines[1].at("target"), "/none");
  EXPECT_EQ(gateway.await_metric(R"(requests_total{route="good",code="302"})", 1), 1);

  ASSERT_TRUE(gateway.reload(yaml(text, 25)).ok());
  for (int left = 1000; left > 0; --left) client.get("/good");
  client.get("/end");
  ASSERT_TRUE(eventually([&] { return (lines = gateway.access_log()).back().at("target") == "/end"; }));
  // Seven standard deviations.
  EXPECT_NEAR(static_cast<double>(lines.size()), 253, 96);
}

}  // namespace
}  // namespace tidegate::test
