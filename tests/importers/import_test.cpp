#include <gmock/gmock.h>

#include "imported.hpp"
#include "support/yaml.hpp"

namespace tidegate::test {

namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kong =
    "_format_version: '3.0'\nservices:\n- name: app\n  url: http://app:9000\n  routes:\n  - name: all\n    "
    "paths: [/a]\n";

std::string config_of(const std::string& text, const std::string& name = "in.yaml") {
  return Imported(importers::Request{{{name, text}}}).result.config;
}

std::string with_crlf(const std::string& text) {
  std::string out;
  for (const char c : text) out += c == '\n' ? "\r\n" : std::string(1, c);
  return out;
}

TEST(Import, LaysAConfigOutAsAPersonWould) {
  EXPECT_EQ(config_of(kong), R"(# Imported from Kong: in.yaml

listeners:
  - address: ':8000'

defaults:
  upstream:
    timeouts: {connect: 1m, response: 1m}
    retries: {max: 5}

upstreams:
  app:
    endpoints: [http://app:9000]

routes:
  - name: all
    match: {starts_with: /a}
    rewrite: {prefix: /, host: app:9000}
    filters:
      - request_headers: {default: {X-Forwarded-Prefix: /a}}
    upstream: app

tests:
  - name: all
    request: http://example.com/a/example
    expect: {route: all, upstream: app, target: /example, host: app:9000}
)");
}

TEST(Import, GivesTheSameHoweverAFileIsSaved) {
  const std::string json =
      "{\n\t\"_format_version\": \"3.0\",\n\t\"_comment\": \"]} \\ud83d\\ude00 \\\\ud83d\",\n\t\"services\": "
      "[{\"name\":\"app\",\"url\":\"http:\\/\\/app:9000\",\n\t\t\"routes\":[{\"name\":\"all\",\"paths\":[\"/"
      "a\"]}]}]}";
  for (const std::string& text :
       {"\xef\xbb\xbf" + kong, with_crlf(kong), kong.substr(0, kong.size() - 1),
        "---\n---\n" + kong + "---\n", json, "\xef\xbb\xbf" + with_crlf(json),
        std::string("_format_version: '3.0'\nroutes: [{name: all, paths: [/a], service: "
                    "app}]\n---\n_format_version: '3.0'\nservices: [{name: app, url: 'http://app:9000'}]")})
    EXPECT_EQ(config_of(text), config_of(kong)) << text;

  const std::string properties =
      "# \xe9\nzuul.routes.a.path = /a/**\nzuul.routes.a.url: http://\\\n   \\u0061pp\n";
  EXPECT_THAT(config_of(properties, "a.properties"), HasSubstr("endpoints: [http://app]"));
  EXPECT_EQ(config_of("\xef\xbb\xbf" + with_crlf(properties), "a.properties"),
            config_of(properties, "a.properties"));
}

TEST(Import, SaysOnWhichLineAFileIsBroken) {
  EXPECT_EQ(import_error(""), "in.yaml:1: the file is empty");
  EXPECT_THAT(import_error("// exported\n{\n  \"_format_version\": \"3.0\",\n  \"services\": []\n}\n"),
              StartsWith("in.yaml:1: a // comment"));
  EXPECT_THAT(import_error("\nservices:\n  web: {image: nginx}\n"),
              StartsWith("in.yaml:2: this is no file of Kong"));
  EXPECT_THAT(import_error(kong + "  - name: 'open\n"), StartsWith("in.yaml:8: this quote is never closed"));
  EXPECT_EQ(import_error(kong + "    strip_path: perhaps\n"),
            "in.yaml:8: services[0].routes[0].strip_path takes true or false");
  EXPECT_THAT(import_error(kong + "plugins: [{name: key-auth, route: gone}]\n"),
              StartsWith("in.yaml:8: there is no route gone"));
  EXPECT_THAT(import_error(kong + "    protocols: [HTTP, htps]\n"),
              StartsWith("in.yaml:8: there is no protocol \"htps\""));
  EXPECT_THAT(import_error("zuul.prefix=/api\n"), HasSubstr("must end in .properties"));
  EXPECT_THAT(import_error("a=b\nzuul.prefix=\\u12\n", "in.properties"),
              StartsWith("in.properties:2: \\u takes four"));
  EXPECT_THAT(import_error("zuul.prefix=/caf\xe9\n", "in.properties"), HasSubstr("not UTF-8"));
  EXPECT_THAT(import_error("openapi: 3.0.0\n---\nzuul: {prefix: /a}\n"),
              StartsWith("in.yaml:3: this is for Zuul"));
  EXPECT_THAT(
      [] {
        importers::import_config({{{"in.yaml", kong}}, importers::Source::spring});
      },
      testing::ThrowsMessage<std::runtime_error>(
          HasSubstr("in.yaml:1: this is for Kong, and not for Spring")));
}

TEST(Import, BoundsWhatAFileCanExpandTo) {
  std::string text = "zuul.prefix=${p0}\n";
  for (int i = 0; i < 30; ++i) text += fmt::format("p{0}=${{p{1}}}${{p{1}}}\n", i, i + 1);
  EXPECT_THAT(import_error(text, "in.properties"), HasSubstr("the placeholders expand too far"));
  EXPECT_THAT(import_error("zuul.ignored-patterns[999999999]=/a\n", "in.properties"),
              HasSubstr("the lists have more than"));
}

TEST(Import, KeepsNamesAndPatternsAsText) {
  const Imported imported(R"(
      _format_version: "3.0"
      consumers: [{username: "${HOME}: #x", keyauth_credentials: [{key: k}]}]
      services:
      - name: "${file:/etc/passwd}"
        url: http://app
        routes:
        - {name: "a\nroutes: '${PATH}", paths: ['~/x$${y}'], strip_path: false}
        - {name: "null", paths: [/null], plugins: [{name: "bad\n- ${HOME}"}]}
        - name: "*007"
          paths: [/b]
          plugins: [{name: response-transformer, config: {add: {headers: ["X-A:${HOME}"]}}}]
      )");
  EXPECT_THAT(imported.result.config,
              AllOf(HasSubstr("'$${HOME}: #x':"), HasSubstr("name: 'a-routes: ''$${PATH}'"),
                    HasSubstr("X-A: '$${HOME}'")));
  EXPECT_EQ(imported.fate("/b"), "*007 ${file:/etc/passwd} app /");
  EXPECT_EQ(imported.fate("/null"), "null 501");
}

TEST(Import, AClosedRouteKeepsAllThatItMightHaveMatched) {
  const Imported imported(R"(
      _format_version: "3.0"
      services:
      - name: app
        url: http://app
        routes:
        - {name: looks-ahead, paths: ["~/admin/(?!public).*"]}
        - {name: rest, paths: [/]}
      )");
  EXPECT_EQ(imported.fate("/admin/users"), "looks-ahead 501");
  EXPECT_EQ(imported.fate("/shop"), "rest app app /shop");
  EXPECT_THAT(imported.report, StartsWith("6: closed: match.regex: is not a valid RE2 expression"));
  EXPECT_THAT(imported.result.config, HasSubstr("  # in.yaml:6: closed: match.regex"));
  EXPECT_FALSE(imported.result.is_whole());
  EXPECT_EQ(imported.result.closed_routes, 1);
}

TEST(Import, TakesOutWhatTheGatewayWouldRefuse) {
  const Imported imported(R"(
      _format_version: "3.0"
      services:
      - {name: bad, url: "http://app:99999", routes: [{name: a, paths: [/a]}]}
      - name: good
        url: http://app
        routes:
        - {name: b, paths: [/b], plugins: [{name: ip-restriction, config: {allow: [nonsense]}}]}
        - {name: c, paths: [/c], plugins: [{name: cors, config: {headers: ["a b"]}}]}
      )");
  EXPECT_EQ(imported.fate("/a"), "a 501");
  EXPECT_EQ(imported.fate("/b"), "b 501");
  EXPECT_EQ(imported.fate("/c"), "c good app /");
  EXPECT_THAT(imported.report, HasSubstr("8: left out: the cors filter"));
}

TEST(Import, AnAddressThatCannotBeBoundGivesWayToLoopback) {
  const Imported imported("server.port: '@port@'\nzuul.routes.a.url: http://app");
  EXPECT_THAT(imported.result.config, HasSubstr("address: 127.0.0.1:8080"));
  EXPECT_THAT(imported.report, HasSubstr("1: left out: the listener's address"));
}

TEST(Import, GivesPrioritiesOnlyWherePrecedenceDiffers) {
  const Imported imported(R"(
      spring.cloud.gateway.routes:
      - {id: a, uri: "http://app", predicates: [Path=/a/**]}
      - {id: hidden, uri: "http://app", predicates: [Path=/a/b/**]}
      - {id: c, uri: "http://app", predicates: ["Path=/c/**,/d/**"]}
      - {id: rest, uri: "http://app", predicates: [Path=/**]}
      )");
  EXPECT_THAT(imported.result.config, AllOf(HasSubstr("name: a\n    priority: 1\n"),
                                            HasSubstr("name: c\n    match: {prefix: [/c, /d]}")));
  EXPECT_THAT(imported.report,
              HasSubstr("3: note: no request reaches the route hidden, since a comes before it"));
  EXPECT_TRUE(imported.result.is_whole());
}

TEST(Import, ManyRoutesThatEndInsideASegmentNeedNoPriorities) {
  std::string text = "_format_version: '3.0'\nservices:\n- url: http://app\n  routes:\n";
  for (int i = 0; i < 3000; ++i)
    text += fmt::format("  - {{paths: [/s{}], strip_path: false, name: r{}}}\n", i, i);
  EXPECT_THAT(importers::import_config({{{"in.yaml", text}}}).config, Not(HasSubstr("priority")));
}

}  // namespace

}  // namespace tidegate::test
