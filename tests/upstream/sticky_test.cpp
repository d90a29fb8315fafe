#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "trio.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

class Sticky : public Trio {
 protected:
  static std::string cookie_in(const Reply& reply) {
    const std::string line = reply.headers.get("Set-Cookie");
    return line.substr(0, line.find(';'));
  }
  static Request with(const std::string& cookie, const std::string& target = "/") {
    return {.target = target, .headers = {{"Cookie", "x=1; " + cookie}}};
  }
};

TEST_F(Sticky, PinsAClientOnEveryGatewayAndThroughChanges) {
  TestGateway gateway(over_all("sticky: {cookie: lane, ttl: 1h}"));
  const Reply first = gateway.get();
  ASSERT_EQ(first.body, "a");
  EXPECT_THAT(first.headers.get("Set-Cookie"),
              MatchesRegex("lane=[0-9a-f]{24}; Path=/; HttpOnly; SameSite=Lax; Max-Age=3600"));
  EXPECT_EQ(tally(gateway, 6, with(cookie_in(first))), (Tally{{"200 a", 6}}));
  EXPECT_FALSE(gateway.fetch(with(cookie_in(first))).headers.has("Set-Cookie"));

  const TestGateway other(
      balance_over({c.address(), entry(a, "weight: 0")}, "sticky: lane, balancer: random"));
  EXPECT_EQ(tally(other, 6, with(cookie_in(first))), (Tally{{"200 a", 6}}));
  EXPECT_EQ(tally(other, 6), (Tally{{"200 c", 6}}));
}

TEST_F(Sticky, MovesAClientOnceItsEndpointIsOutOrCannotBeReached) {
  const TestGateway gateway(over_all("sticky: {}"));
  const std::string at_a = cookie_in(gateway.get());
  ASSERT_EQ(set_drained(gateway, a, true), 200);
  const Reply moved = gateway.fetch(with(at_a));
  ASSERT_EQ(moved.body, "b");
  ASSERT_EQ(set_drained(gateway, a, false), 200);
  EXPECT_EQ(tally(gateway, 4, with(cookie_in(moved))), (Tally{{"200 b", 4}}));

  b.stop();
  const Reply again = gateway.fetch(with(cookie_in(moved)));
  EXPECT_EQ(again.status, 200);
  EXPECT_EQ(tally(gateway, 4, with(cookie_in(again))), (Tally{{again.summary(), 4}}));
}

TEST_F(Sticky, ARetryForAStatusLeavesThePin) {
  const TestGateway gateway(over_all("sticky: {}, retries: {when: [503]}"));
  const std::string at_a = cookie_in(gateway.get());
  a.set_handler(answer("a", 503));
  const Reply reply = gateway.fetch(with(at_a));
  EXPECT_EQ(reply.status, 200);
  EXPECT_FALSE(reply.headers.has("Set-Cookie"));
}

TEST_F(Sticky, ACookieThatNamesNothingIsReplacedAndNeverEchoed) {
  const TestGateway gateway(over_all("sticky: lane"));
  for (const std::string value : {"", "...", "<script>alert(1)</script>", "\"a\".0123"})
    EXPECT_THAT(cookie_in(gateway.fetch(with("lane=" + value))), MatchesRegex("lane=[0-9a-f]{24}")) << value;
}

TEST_F(Sticky, ASecretChangesTheCookie) {
  const auto cookie_under = [&](const std::string& keys) {
    return cookie_in(TestGateway(proxy_to(a, "sticky: {" + keys + "}")).get());
  };
  EXPECT_EQ(cookie_under("secret: one"), cookie_under("secret: one"));
  EXPECT_NE(cookie_under("secret: one"), cookie_under(""));
}

TEST_F(Sticky, UpstreamsThatShareACookieEachKeepTheirPin) {
  const TestGateway gateway(yaml(R"(
    defaults: {upstream: {sticky: lane}}
    upstreams:
      one: {endpoints: ["$1", "$2"]}
      two: {endpoints: ["$2", "$3"], sticky: {ttl: 1m}}
    routes:
      - {name: one, upstream: one}
      - {name: two, match: {prefix: /two}, upstream: two}
  )",
                                 a, b, c));
  const std::string both = cookie_in(gateway.fetch(with(cookie_in(gateway.get()), "/two")));
  EXPECT_THAT(both, HasSubstr("."));
  EXPECT_EQ(tally(gateway, 4, with(both)), (Tally{{"200 a", 4}}));
  EXPECT_EQ(tally(gateway, 4, with(both, "/two")), (Tally{{"200 b", 4}}));
}

}  // namespace
}  // namespace tidegate::test
