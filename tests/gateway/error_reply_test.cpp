#include <boost/json.hpp>
#include <gmock/gmock.h>

#include "support/config_folder.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

constexpr std::string_view hostile = R"(<a href="x">'\&", "admin": true, "{status})";

class ErrorReplies : public testing::TestWithParam<Version> {
 protected:
  Reply get(std::string target, Headers headers = {}) const {
    return gateway.client({GetParam()}).get(std::move(target), std::move(headers));
  }

  Backend backend{answer("theirs", 500)};
  ClosedPort nobody;
  TestGateway gateway{yaml(R"(
      upstreams: {app: {endpoints: "$1"}, dead: {endpoints: "$2"}}
      errors:
        - when: [rate_limited, 5xx]
          body: '{"error": {"code": "{reason}", "status": {status}, "note": "{header.X-Note}"}}'
        - {when: 404, body: '<style>p {color: red}</style><p>{header.X-Note} {query.q}</p>'}
      routes:
        - {name: app, match: {path: /app}, upstream: app}
        - {name: dead, match: {path: /dead}, upstream: dead}
        - {name: spare, match: {path: /spare}, upstream: dead, fallback: {respond: {status: 503, body: spare}}}
        - {name: closed, match: {path: /closed}, filters: [basic_auth], upstream: app}
        - name: limited
          match: {path: "/limited/{id}"}
          filters: [{rate_limit: {limit: 1, per: 1h}}]
          errors: [{when: 429, body: "{route} {id}"}]
          respond: {})",
                           backend, nobody)};
};

TEST_P(ErrorReplies, KeepAClientsTextTextInJson) {
  const Reply reply = get("/dead", {{"X-Note", std::string(hostile)}});
  EXPECT_EQ(reply.summary(), "502 upstream_connect");
  EXPECT_EQ(reply.headers.get("Content-Type"), "application/json");
  EXPECT_EQ(boost::json::parse(reply.body).at("error"),
            (boost::json::value{{"code", "upstream_connect"}, {"status", 502}, {"note", hostile}}));
}

TEST_P(ErrorReplies, KeepAClientsTextTextInHtml) {
  EXPECT_EQ(get("/none?q=%3Cb%3E", {{"X-Note", "<a href=\"x\">'&"}}).body,
            "<style>p {color: red}</style><p>&lt;a href=&quot;x&quot;&gt;&#39;&amp; &lt;b&gt;</p>");
  EXPECT_EQ(shown(gateway, "last_reload/notes"), "[]");
}

TEST_P(ErrorReplies, TryARoutesOwnFirstAndKeepTheRefusalsHeaders) {
  get("/limited/7");
  const Reply reply = get("/limited/7");
  EXPECT_EQ(reply.body + " " + reply.headers.get("Content-Type"), "limited 7 text/plain; charset=utf-8");
  EXPECT_EQ(reply.reason(), "rate_limited");
  EXPECT_TRUE(reply.headers.has("Retry-After"));

  Client client = gateway.client({GetParam()});
  const Reply head = client.fetch({.method = "HEAD", .target = "/limited/7"});
  EXPECT_EQ(head.headers.get("Content-Length") + head.body, "9");
  EXPECT_EQ(client.get("/app").body, "theirs");
}

TEST_P(ErrorReplies, LeaveAllOtherRepliesAlone) {
  EXPECT_EQ(get("/app").body, "theirs");
  EXPECT_EQ(get("/spare").body, "spare");
  EXPECT_EQ(get("/closed").headers.get("Content-Type"), "application/problem+json");
  EXPECT_EQ(get("/dead", {{"Content-Type", "application/grpc"}}).headers.get("grpc-status"), "14");
}

INSTANTIATE_TEST_SUITE_P(Over, ErrorReplies, testing::Values(Version::http1, Version::http2));

TEST(ErrorOptions, NameWhatIsWrong) {
  const ConfigFolder folder;
  EXPECT_THAT(folder.errors(R"(errors: [{body: '{"a": "\"", "b": {header.X}}'}])"),
              HasSubstr("{header.X} is text, so JSON needs it in quotes"));
  EXPECT_THAT(folder.errors("errors: [{when: rate_limit, body: a}]"),
              HasSubstr("did you mean \"rate_limited\""));

  EXPECT_THAT(folder.warnings("errors: [{body: '{}'}, {when: 404, body: '{}'}]"), HasSubstr("never used"));
  EXPECT_THAT(folder.notes(R"(errors: [{body: '"{reasn}"'}])"), HasSubstr("{reason}"));
}

}  // namespace
}  // namespace tidegate::test
