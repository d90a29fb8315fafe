#include <gmock/gmock.h>

#include "support/config_folder.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string routes_of(const std::vector<std::string>& all) {
  std::string text = "routes:\n";
  for (std::size_t i = 0; i < all.size(); ++i)
    text += "  " + yaml("- {name: r$1, respond: {body: r$1}, $2}\n", i, all[i]);
  return text;
}

TEST(RoutePriority, ComesBeforeEveryOtherRule) {
  const std::string text =
      routes_of({"match: {hosts: gateway.test, path: /a}", "priority: 1, match: {headers: {X-A: b}}",
                 "priority: 1, match: {prefix: /a, headers: {X-B: b}}", "priority: -1, match: {path: /b}",
                 "match: {}"});
  TestGateway gateway(text);
  EXPECT_EQ(gateway.get("/a").body, "r0");
  EXPECT_EQ(gateway.get("/a", {{"X-A", "b"}}).body, "r1");
  EXPECT_EQ(gateway.get("/a", {{"X-A", "b"}, {"X-B", "b"}}).body, "r2");
  EXPECT_EQ(gateway.get("/b").body, "r4");

  const ConfigFolder folder;
  EXPECT_THAT(folder.warnings(text), AllOf(HasSubstr("\"r3\" can never match"), Not(HasSubstr("\n"))));
  EXPECT_EQ(explained(*folder.snapshot(text), {"http://a/b"}).other_routes.back().why,
            "r4 has a higher priority");
}

TEST(RouteLists, EachPathRanksOnItsOwn) {
  TestGateway gateway(routes_of(
      {"match: {prefix: [/a, /b/c/d]}", "match: {prefix: [/a/x, /b]}", "match: {path: [/b/e, '/{any}/f']}"}));
  for (const auto& [path, route] : std::map<std::string, std::string>{{"/a/y", "r0"},
                                                                      {"/a/x", "r1"},
                                                                      {"/b/c", "r1"},
                                                                      {"/b/c/d/e", "r0"},
                                                                      {"/b/e", "r2"},
                                                                      {"/a/f", "r2"}})
    EXPECT_EQ(gateway.get(path).body, route) << path;
  EXPECT_EQ(shown(gateway, "routes/r0/match/prefix"), R"(["/a","/b/c/d"])");
}

TEST(RouteConditions, CookiesAndClientsCountAsHeaders) {
  TestGateway gateway(routes_of({"match: {query: {q: '1'}}", "match: {cookies: {beta: '1'}}",
                                 "match: {cookies: {beta: {present: true}}, clients: [127.0.0.2/32]}"}));
  const Headers cookies = {{"Cookie", "a=b"}, {"Cookie", "xbeta=2; beta=1"}};
  for (const Version version : {Version::http1, Version::http2}) {
    EXPECT_EQ(gateway.client({version}).get("/?q=1", cookies).body, "r1");
    EXPECT_EQ(gateway.client({.version = version, .from = "127.0.0.2"}).get("/", cookies).body, "r2");
  }
  EXPECT_EQ(gateway.get("/", {{"Cookie", "beta=2"}, {"X-Forwarded-For", "127.0.0.2"}}).status, 404);
}

TEST(RouteRegexes, TheFirstThatFitsWinsAmongMany) {
  std::vector<std::string> all(50, "match: {regex: '/other/.*'}");
  all[20] = "match: {regex: '/a/[0-9]+'}";
  all[30] = "match: {regex: '/a/.*'}";
  all[40] = "match: {regex: '/a/.*', methods: POST}";
  TestGateway gateway(routes_of(all));
  EXPECT_EQ(gateway.get("/a/1").body, "r20");
  EXPECT_EQ(gateway.get("/a/x").body, "r30");
  EXPECT_EQ(gateway.post("/a/1", "").body, "r40");
  EXPECT_EQ(gateway.get("/b").status, 404);
}

}  // namespace
}  // namespace tidegate::test
