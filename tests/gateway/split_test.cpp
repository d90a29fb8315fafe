#include <gmock/gmock.h>

#include "support/config_folder.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Split : public testing::Test {
 protected:
  std::string config(const std::string& keys, const std::string& c_endpoints = "") const {
    return yaml(R"(
        upstreams:
          a: {endpoints: "$1", ejection: off, breaker: {min_requests: 1, open_for: 50ms, trials: 1}}
          b: {endpoints: "$2"}
          c: {endpoints: $3}
        routes: [{name: r, $4}])",
                a, b, c_endpoints.empty() ? "'" + c.address() + "'" : c_endpoints, keys);
  }

  /// A letter for each user.
  std::string sides(const std::string& keys) {
    EXPECT_TRUE(gateway.reload(config(keys + ", split_by: 'header:X-User'")).ok());
    Client client = gateway.client();
    std::string letters;
    for (int user = 0; user < 400; ++user) letters += client.fetch(from_user(std::to_string(user))).body;
    return letters;
  }

  static void expect_moves_only(const std::string& before, const std::string& after, char from, char to) {
    ASSERT_EQ(before.size(), after.size());
    EXPECT_NE(before, after);
    for (std::size_t i = 0; i < before.size(); ++i)
      EXPECT_TRUE(before[i] == after[i] || before[i] == from || after[i] == to) << i;
  }

  void force(const std::string& upstream, const std::string& state) const {
    ASSERT_EQ(gateway
                  .admin("POST", "/upstreams/" + upstream + "/breaker", R"({"force": ")" + state + "\"}",
                         {{"Content-Type", "application/json"}})
                  .status,
              200);
  }

  Backend a{answer("a")};
  Backend b{answer("b")};
  Backend c{answer("c")};
  TestGateway gateway{config("upstream: a")};
};

TEST_F(Split, KeepsAClientOnItsSideAndMovesItOnlyTowardARaisedWeight) {
  const std::string before = sides("split: {a: 50, b: 25, c: 25}");
  EXPECT_NEAR(static_cast<double>(std::ranges::count(before, 'a')), 200, 35);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(before, 'b')), 100, 30);
  EXPECT_EQ(sides("split: {c: 1, b: 1, a: 2}"), before);
  expect_moves_only(before, sides("split: {a: 50, b: 60, c: 25}"), '-', 'b');
}

TEST_F(Split, FollowsAnOverrideThatNamesOneOfItsOwn) {
  ASSERT_TRUE(gateway.reload(config("split: {a: 1, b: 0}, split_override: 'header:X-User'")).ok());
  EXPECT_EQ(gateway.fetch(from_user("b")).body, "b");
  EXPECT_EQ(tally(gateway, 10, from_user("c")), (Tally{{"200 a", 10}}));
}

TEST_F(Split, GivesAwayOnlyTheShareOfAnOpenBreaker) {
  const std::string keys = "split: {a: 1, b: 1, c: 1}, split_failover: true";
  const std::string before = sides(keys);
  force("b", "open");
  const std::string after = sides(keys);
  expect_moves_only(before, after, 'b', '-');
  EXPECT_THAT(after, Not(HasSubstr("b")));
  EXPECT_EQ(gateway.metric(R"(split_failovers_total{route="r"})"), std::ranges::count(before, 'b'));

  force("a", "open");
  force("c", "open");
  EXPECT_EQ(gateway.get().reason(), "breaker_open");
}

TEST_F(Split, PassesOverAnEmptyUpstreamButNotToAWeightOfZero) {
  ASSERT_TRUE(gateway.reload(config("split: {a: 1, b: 0, c: 100}, split_failover: true", "[]")).ok());
  EXPECT_EQ(tally(gateway, 20), (Tally{{"200 a", 20}}));
}

TEST_F(Split, LetsAFailedUpstreamWinItsShareBack) {
  ASSERT_TRUE(gateway.reload(config("split: {a: 1000000, b: 1}, split_failover: true")).ok());
  a.set_handler(answer("down", 503));
  ASSERT_TRUE(eventually([&] { return gateway.get().body == "b"; }));
  a.set_handler(answer("a"));
  EXPECT_TRUE(eventually([&] { return gateway.get().body == "a"; }));
}

TEST_F(Split, NeedsWhatItsKeysName) {
  const ConfigFolder folder;
  EXPECT_THAT(folder.errors(config("upstream: a, split_by: ip")), HasSubstr("needs a \"split\""));
  EXPECT_THAT(folder.errors(config("split: {a: 1}, split_by: consumer")), HasSubstr("needs an auth filter"));
  EXPECT_THAT(folder.errors(config("split: {a: 1}, split_override: 'param:id'")),
              HasSubstr("no parameter {id}"));
}

}  // namespace
}  // namespace tidegate::test
