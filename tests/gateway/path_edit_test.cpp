#include <gmock/gmock.h>

#include "support/config_folder.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {

namespace {

using testing::HasSubstr;
using testing::Not;

/// The target that the upstream gets, or else the gateway's reply.
std::string sent(const std::string& route_keys, const std::string& target) {
  const Backend backend;
  const Reply reply = TestGateway(proxy_to(backend, "", route_keys)).get(target);
  return reply.status == 200 ? backend.last().target : reply.summary();
}

TEST(StartsWith, TheLongestOfEitherKindWins) {
  const TestGateway gateway(R"(
      routes:
        - {name: a, match: {starts_with: [/api, /rest/]}, respond: {body: start}}
        - {name: b, match: {prefix: /api}, respond: {body: prefix}}
        - {name: c, match: {starts_with: /api/v}, respond: {body: longer}}
        - {name: d, match: {starts_with: /}, respond: {body: root}})");
  for (const auto& [path, body] : {std::pair("/apis", "start"),
                                   {"/api", "prefix"},
                                   {"/api/x", "prefix"},
                                   {"/api/v1", "longer"},
                                   {"/%61pi/v1", "longer"},
                                   {"/rest/", "start"},
                                   {"/rest", "root"}})
    EXPECT_EQ(gateway.get(path).body, body) << path;
}

TEST(StartsWith, APrefixIsJoinedToTheRestByOneSlash) {
  const std::string keys = "match: {starts_with: /a}, rewrite: {prefix: /new}";
  EXPECT_EQ(sent(keys, "/ab?q=1"), "/new/b?q=1");
  EXPECT_EQ(sent(keys, "/a/b"), "/new/b");
  EXPECT_EQ(sent(keys, "/a"), "/new");
  EXPECT_EQ(sent(keys, "/a/"), "/new/");
  EXPECT_EQ(sent(keys, "/a../secret"), "400 bad_request");
}

TEST(PathEdits, StripTakesAPatternOffTheStart) {
  EXPECT_EQ(sent("rewrite: {strip: '/v[0-9]+'}", "/v12/a"), "/a");
  EXPECT_EQ(sent("rewrite: {strip: '/v[0-9]+', prefix: /new}", "/v12"), "/new");
  EXPECT_EQ(sent("rewrite: {strip: '/v[0-9]+'}", "/%61/v1"), "/%61/v1");
}

TEST(PathEdits, ReplaceChangesEveryMatchInTurn) {
  EXPECT_EQ(sent("match: {prefix: /a}, rewrite: {prefix: /, replace: [{pattern: '(?<c>[a-z])-', with: "
                 "'{c}_'}, {pattern: ^, with: /é}]}",
                 "/a/b-c-d?q=x-"),
            "/%C3%A9/b_c_d?q=x-");
  EXPECT_EQ(sent("rewrite: {replace: {pattern: x, with: ''}}", "/a/.x./b"), "400 bad_request");
  EXPECT_EQ(sent("rewrite: {replace: {pattern: x, with: y}}", "/" + std::string(256, 'x')),
            "/" + std::string(256, 'y'));
  EXPECT_EQ(sent("rewrite: {replace: {pattern: x, with: y}}", "/" + std::string(257, 'x')),
            "400 bad_request");
}

TEST(PathEdits, WhatCannotWorkIsAnError) {
  const auto errors = [](const std::string& keys) {
    return ConfigFolder().errors(proxy_to("192.0.2.1:80", "", keys));
  };
  EXPECT_THAT(errors("rewrite: {replace: {pattern: a, with: '{1}'}}"),
              HasSubstr("the pattern has no group {1}"));
  EXPECT_THAT(errors("rewrite: {replace: {pattern: a, with: 'b?c'}}"), HasSubstr("has no ? or #"));
  EXPECT_THAT(errors("rewrite: {strip: a, path: /b}"), HasSubstr("cannot be combined"));
  EXPECT_THAT(errors("match: {starts_with: /a}, rewrite: {prefix: /, reverse: true}"),
              HasSubstr("needs a match by prefix"));
}

TEST(EndpointHost, EachEndpointGetsItsOwnName) {
  for (const std::string protocol : {"http1", "http2"}) {
    const Backend one;
    const Backend two;
    const TestGateway gateway(
        yaml("upstreams: {app: {endpoints: ['$1', '$2'], protocol: $3}}\nroutes: [{name: all, upstream: app, "
             "rewrite: {host: '{endpoint}'}}]",
             one, two, protocol));
    ASSERT_EQ(gateway.get().status + gateway.get().status, 400);
    EXPECT_EQ(one.last().host, one.address());
    EXPECT_EQ(two.last().host, two.address());
    EXPECT_EQ(two.last().headers.get("X-Forwarded-Host"), "gateway.test");
  }
}

TEST(RequestQuery, EditsAtItsPlaceAmongTheFilters) {
  const std::string keys =
      "filters: [{request_query: {rename: {old: new}, replace: {a: '1', b: '2'}, default: {c: '3', d: "
      "'4'}}}]";
  EXPECT_EQ(sent(keys, "/?a=x&new=mine&old=%41&old&c=y"), "/?a=1&new=%41&new&c=y&d=4");
  EXPECT_EQ(sent(keys, "/?new=mine"), "/?new=mine&c=3&d=4");
}

TEST(ClosedFilter, RefusesAndTellsOnlyTheLogWhy) {
  const Backend backend;
  const TestGateway gateway(proxy_behind("{closed: lacks its rule}", backend));
  const Reply reply = gateway.get();
  EXPECT_EQ(reply.summary(), "501 route_closed");
  EXPECT_THAT(reply.body, Not(HasSubstr("lacks")));
  EXPECT_EQ(gateway.access_log().at(0).at("error"), "lacks its rule");
  EXPECT_EQ(backend.count(), 0);
}

}  // namespace

}  // namespace tidegate::test
