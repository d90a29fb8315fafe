#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "support/backend.hpp"
#include "support/test_gateway.hpp"

namespace tidegate::test {
namespace {

using testing::IsEmpty;

/// A route's name and its `match`.
using Matches = std::vector<std::pair<std::string, std::string>>;

/// Each route answers with its name.
std::string routes_for(const Matches& matches) {
  std::string config = "routes:\n";
  for (const auto& [name, match] : matches) {
    config += "  " + yaml("- {name: $1, match: {$2}, respond: {status: 200, body: $1}}", name, match);
  }
  return config;
}

std::string winner(const TestGateway& gateway, const Request& request) {
  const Reply reply = gateway.fetch(request);
  return reply.status == 200 ? reply.body : reply.reason();
}

/// All the routes match the request. Each must beat those after it, in either file order.
void expect_ranking(Matches ranked, const Request& request) {
  const std::string listener = "listeners: [{name: public, address: \"127.0.0.1:0\"}]\n";
  TestGateway gateway(routes_for(ranked) + listener);
  for (; !ranked.empty(); ranked.erase(ranked.begin())) {
    for (const Matches& order : {ranked, Matches(ranked.rbegin(), ranked.rend())}) {
      ASSERT_THAT(gateway.reload(routes_for(order) + listener).errors, IsEmpty());
      EXPECT_EQ(winner(gateway, request), ranked.front().first);
    }
  }
}

TEST(RoutePrecedence, ListenerThenHostComeBeforeThePath) {
  expect_ranking({{"listener", "listeners: [public]"},
                  {"exact-host", "hosts: [a.eu.shop.test]"},
                  {"long-wildcard", "hosts: ['*.eu.shop.test'], prefix: /a"},
                  {"short-wildcard", "hosts: ['*.shop.test'], prefix: /a/b"},
                  {"no-host", "path: /a/b"}},
                 {.target = "/a/b", .host = "a.eu.shop.test"});
}

TEST(RoutePrecedence, AmongPaths) {
  expect_ranking({{"exact", "path: /a/b/c"},
                  {"late-parameter", "path: '/a/b/{z}'"},
                  {"middle-parameter", "path: '/a/{y}/c'"},
                  {"early-parameter", "path: '/{x}/b/c'"},
                  {"regex", "regex: '/a/.*'"},
                  {"long-prefix", "prefix: /a/b/c"},
                  {"short-prefix", "prefix: /a, methods: [GET]"},
                  {"anything", ""}},
                 {.target = "/a/b/c"});
}

TEST(RoutePrecedence, MethodThenHeadersThenQuery) {
  expect_ranking({{"method", "methods: [GET]"},
                  {"two-headers", "headers: {A: '1', B: '2'}"},
                  {"one-header", "headers: {A: '1'}"},
                  {"two-parameters", "query: {a: '1', b: '2'}"},
                  {"one-parameter", "query: {a: '1'}"},
                  {"anything", ""}},
                 {.target = "/?a=1&b=2", .headers = {{"A", "1"}, {"B", "2"}}});
}

TEST(RoutePrecedence, FileOrderSettlesATie) {
  TestGateway gateway(routes_for({{"zebra", "headers: {A: '1'}"}, {"ant", "headers: {B: '2'}"}}));
  EXPECT_EQ(winner(gateway, {.headers = {{"B", "2"}, {"A", "1"}}}), "zebra");
}

TEST(RouteMatch, HostsIgnoreCaseAndPortAndFallToTheNextLevel) {
  TestGateway gateway(
      routes_for({{"exact", "hosts: [API.shop.test], prefix: /v1"}, {"wild", "hosts: ['*.shop.test']"}}));

  EXPECT_EQ(winner(gateway, {.target = "/v1", .host = "api.SHOP.test:8080"}), "exact");
  EXPECT_EQ(winner(gateway, {.target = "/v2", .host = "api.shop.test"}), "wild");
  EXPECT_EQ(winner(gateway, {.host = "a.b.shop.test"}), "wild");
  EXPECT_EQ(winner(gateway, {.host = "shop.test"}), "no_route");
  EXPECT_EQ(winner(gateway, {.host = "workshop.test"}), "no_route");
}

TEST(RouteMatch, PathsGoBySegmentsOfTheNormalForm) {
  TestGateway gateway(routes_for({{"mq", "prefix: /mq/"},
                                  {"exact", "path: /exact"},
                                  {"cart", "path: '/users/{id}/cart'"},
                                  {"items", "regex: '/v[0-9]+/items'"}}));
  const Matches expected{{"/mq", "mq"},
                         {"/mq/a?b", "mq"},
                         {"/mqtt", "no_route"},
                         {"/MQ", "no_route"},
                         {"/%6Dq", "mq"},
                         {"//mq//a", "mq"},
                         {"/a/../mq", "mq"},
                         {"/a/%2e%2E/mq", "mq"},
                         {"/mq/../a", "no_route"},
                         {"/mq%2Fa", "no_route"},
                         {"/exact?a", "exact"},
                         {"/exact/", "no_route"},
                         {"/users/7/cart", "cart"},
                         {"/users/a%2Fb/cart", "cart"},
                         {"/users/7/8/cart", "no_route"},
                         {"/users//cart", "no_route"},
                         {"/v12/items?a", "items"},
                         {"/v1/items/3", "no_route"},
                         {"/a/v1/items", "no_route"}};

  for (const auto& [target, route] : expected)
    EXPECT_EQ(winner(gateway, {.target = target}), route) << target;
}

TEST(RouteMatch, APathThatABackendCouldReadAsClimbingIsRefused) {
  TestGateway gateway(routes_for({{"all", ""}}));

  for (const char* target : {"/a/..%2Fb", "/a%2f..%2fb", "/a/..%5Cb", "/a/%2e%2e%2Fb", "/a/..;x/b"}) {
    EXPECT_EQ(winner(gateway, {.target = target}), "bad_request") << target;
  }
  for (const char* target : {"/a..b", "/a/...", "/a;x/b", "/a?next=..%2F"}) {
    EXPECT_EQ(winner(gateway, {.target = target}), "all") << target;
  }
}

TEST(RouteMatch, EveryConditionMustHold) {
  TestGateway gateway(
      routes_for({{"hit",
                   "methods: [get, POST], query: {q: 'a b'}, headers: {X-Exact: 'yes', "
                   "X-Digits: {regex: '^[0-9]+$'}, X-Any: {present: true}, X-None: {present: false}}"}}));
  const Request fitting{.target = "/?z&q=a%20b",
                        .headers = {{"x-exact", "yes"}, {"X-Digits", "42"}, {"X-Any", ""}}};
  auto after = [&](auto edit) {
    Request request = fitting;
    edit(request);
    return winner(gateway, request);
  };

  EXPECT_EQ(winner(gateway, fitting), "hit");
  EXPECT_EQ(after([](Request& request) { request.method = "PUT"; }), "no_route");
  EXPECT_EQ(after([](Request& request) { request.target = "/?q=a"; }), "no_route");
  EXPECT_EQ(after([](Request& request) { request.headers[0].second = "YES"; }), "no_route");
  EXPECT_EQ(after([](Request& request) { request.headers[1].second = "4x"; }), "no_route");
  EXPECT_EQ(after([](Request& request) { request.headers.pop_back(); }), "no_route");
  EXPECT_EQ(after([](Request& request) { request.headers.emplace_back("X-None", "1"); }), "no_route");
}

TEST(RouteMatch, ARouteOfOneListenerIsHiddenFromTheOthers) {
  TestGateway gateway(routes_for({{"secret", "listeners: [inner]"}}) + yaml(R"(
    listeners:
      - {name: outer, address: "127.0.0.1:0"}
      - {name: inner, address: "127.0.0.1:0"})"));

  EXPECT_EQ(Client(gateway.port(0)).get().summary(), "404 no_route");
  EXPECT_EQ(Client(gateway.port(1)).get().summary(), "200 secret");
}

TEST(RegexRoute, MaySpellOutWhatAPathEscapes) {
  const Backend backend;
  TestGateway gateway(yaml(R"(
      upstreams: {app: {endpoints: "$1"}}
      routes:
        - {name: menu, match: {regex: '/café/(?P<dish>[a-zèû ]+)/[0-9]+'}, rewrite: {path: "/{dish}"}, upstream: app}
        - {name: short, match: {regex: '/one/.'}, upstream: app}
  )",
                           backend));

  ASSERT_EQ(gateway.get("/caf%c3%a9/cr%C3%A8me%20br%C3%BBlee/1").status, 200);
  EXPECT_EQ(backend.last().target, "/cr%C3%A8me%20br%C3%BBlee");
  EXPECT_EQ(gateway.get("/caf%C3%A8/tea/1").status, 404);
  EXPECT_EQ(gateway.get("/one/%C3%A9").status, 404);
}

TEST(NoRoute, TheLogNamesTheConditionThatFailed) {
  TestGateway gateway(
      "routes: [{name: orders, match: {prefix: /orders, methods: [PUT, POST], headers: {X-V: 2}}, respond: "
      "{}}]");

  ASSERT_EQ(gateway.get("/orders").status, 404);
  EXPECT_EQ(gateway.access_log().at(0).at("error"),
            "route orders matches but for the method: it takes PUT, POST");
  ASSERT_EQ(gateway.post("/orders", "").status, 404);
  EXPECT_EQ(gateway.access_log(2).at(1).at("error"), "route orders matches but for the header X-V");
}

}  // namespace
}  // namespace tidegate::test
