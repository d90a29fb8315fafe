#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "trio.hpp"

namespace tidegate::test {
namespace {

using Tiers = Trio;

TEST_F(Tiers, ALaterOneWaitsUntilTheEarlierOnesFail) {
  const TestGateway gateway(balance_over({entry(c, "tier: 20"), entry(b, "tier: 5"), a.address()}));
  EXPECT_EQ(tally(gateway, 10), (Tally{{"200 a", 10}}));
  ASSERT_EQ(set_drained(gateway, a, true), 200);
  EXPECT_EQ(tally(gateway, 10), (Tally{{"200 b", 10}}));
  ASSERT_EQ(set_drained(gateway, b, true), 200);
  EXPECT_EQ(tally(gateway, 10), (Tally{{"200 c", 10}}));
  ASSERT_EQ(set_drained(gateway, a, false), 200);
  EXPECT_EQ(tally(gateway, 10), (Tally{{"200 a", 10}}));
  EXPECT_EQ(shown(gateway, "upstreams/app/endpoints/" + b.address() + "/tier"), "5");
}

TEST_F(Tiers, TheNextTakesAProportionalShareUnderSeventyPercent) {
  const auto config = [&](int weight) {
    return balance_over({entry(a, yaml("weight: $1", weight)), entry(b, yaml("weight: $1", 100 - weight)),
                         entry(c, "tier: 1")},
                        "balancer: {type: maglev, key: \"header:X-User\"}");
  };
  TestGateway gateway(config(70));
  ASSERT_EQ(set_drained(gateway, b, true), 200);
  const auto owners = [&] {
    Client client = gateway.client();
    std::string letters;
    for (int user = 0; user < 400; ++user) letters += client.fetch(from_user(std::to_string(user))).body;
    return letters;
  };
  EXPECT_EQ(owners(), std::string(400, 'a'));
  ASSERT_TRUE(gateway.reload(config(35)).ok());
  const std::string spilt = owners();
  EXPECT_NEAR(std::ranges::count(spilt, 'c'), 200, 40);
  EXPECT_EQ(owners(), spilt);
}

TEST_F(Tiers, ARetryGoesToALaterOneBeforeItReturns) {
  a.set_handler(answer("a", 503));
  const TestGateway gateway(balance_over({a.address(), entry(b, "tier: 1")}, "retries: {when: [503]}"));
  EXPECT_EQ(gateway.get().summary(), "200 b");
  EXPECT_EQ(a.count(), 1);
}

TEST_F(Tiers, ComeBeforeZones) {
  const TestGateway gateway(
      balance_over({entry(a, "zone: far"), entry(b, "tier: 1, zone: near"), entry(c, "tier: 1, zone: far")}) +
      "server: {zone: near}\n");
  EXPECT_EQ(tally(gateway, 6), (Tally{{"200 a", 6}}));
  ASSERT_EQ(set_drained(gateway, a, true), 200);
  EXPECT_EQ(tally(gateway, 6), (Tally{{"200 b", 6}}));
}

TEST_F(Tiers, ThosePastTheBoundJoinTheLast) {
  std::vector<std::string> endpoints{entry(a, "tier: 100")};
  for (int tier = 0; tier < 20; ++tier)
    endpoints.push_back(yaml("{address: \"127.0.0.1:$1\", tier: $1, weight: 0}", tier + 1));
  EXPECT_EQ(TestGateway(balance_over(endpoints)).get().summary(), "200 a");
}

}  // namespace
}  // namespace tidegate::test
