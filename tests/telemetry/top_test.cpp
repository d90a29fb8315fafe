#include "tidegate/telemetry/top.hpp"

#include <random>

#include <boost/json.hpp>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using telemetry::Top;

const Top::Row* row_of(const Top::Ranking& ranking, std::string_view key) {
  const auto found = std::ranges::find(ranking.rows, key, &Top::Row::key);
  return found != ranking.rows.end() ? &*found : nullptr;
}

TEST(TopRanking, FindsEachClientOverOnePercentAmongAMillion) {
  constexpr std::size_t rare = 1'000'000;
  constexpr std::size_t heavy = 30;
  // Just over 1% each. The last of them sends only at the end, and the first only at the start.
  constexpr std::size_t each = 14'300;
  std::vector<std::uint32_t> stream(rare);
  std::iota(stream.begin(), stream.end(), heavy);
  for (std::uint32_t key = 1; key + 1 < heavy; ++key) stream.insert(stream.end(), each, key);
  std::shuffle(stream.begin(), stream.end(), std::mt19937(1));
  stream.insert(stream.begin(), each, 0);
  stream.insert(stream.end(), each, heavy - 1);
  ASSERT_GT(100 * each, stream.size());

  Time now{1h};
  Top top(now);
  constexpr std::size_t steps = 10;
  const std::size_t per_step = stream.size() / steps;
  for (std::size_t step = 0; step < steps; ++step) {
    const auto count_half = [&](std::size_t half) {
      for (std::size_t i = half; i < per_step; i += 2)
        top.add({std::to_string(stream[step * per_step + i])}, false, false);
    };
    std::thread other(count_half, 1);
    count_half(0);
    other.join();
    top.advance(now += Top::step);
  }

  const Top::Report report = top.report(1, now);
  const Top::Ranking& clients = report.rankings[0];
  EXPECT_EQ(report.totals[0], stream.size());
  EXPECT_LE(clients.max_undercount[0], stream.size() / 257);
  EXPECT_EQ(clients.rows.size(), heavy);
  for (std::size_t key = 0; key < heavy; ++key) {
    const Top::Row* row = row_of(clients, std::to_string(key));
    ASSERT_NE(row, nullptr) << key;
    EXPECT_LE(row->counts[0], each);
    EXPECT_GE(row->counts[0] + clients.max_undercount[0], each);
  }
}

TEST(TopRanking, ListsAQuietClientThatHasAllTheErrors) {
  Top top(Time{});
  for (int i = 0; i < 100'000; ++i) top.add({i % 2 == 0 ? "busy" : std::to_string(i)}, false, false);
  for (int i = 0; i < 3; ++i) top.add({"quiet"}, i == 0, true);

  const Top::Ranking clients = top.report(1, Time{}).rankings[0];
  ASSERT_EQ(clients.rows.size(), 2);
  EXPECT_EQ(clients.rows[0].key, "busy");
  EXPECT_EQ(clients.rows[1].counts, (Top::Counts{3, 1, 3}));
}

TEST(TopRanking, ForgetsARequestAfterAMinute) {
  Time now{1h};
  Top top(now);
  top.add({"early"}, false, false);
  while (now < Time{1h} + Top::window) top.advance(now += Top::step);
  EXPECT_EQ(top.report(5, now).totals[0], 1);

  top.advance(now += Top::step);
  EXPECT_EQ(top.report(5, now).totals[0], 0);
  EXPECT_EQ(top.report(5, now).span, Top::window);
}

TEST(TopPage, RanksClientsConsumersAndPathsWithoutCredentials) {
  const TestGateway gateway(R"(
consumers: {acme: {api_keys: the-key-of-acme}}
routes:
  - {name: keyed, match: {prefix: /keyed}, filters: [{api_key: {query: k}}], respond: {body: ok}}
  - {name: broken, match: {prefix: /broken}, respond: {status: 500}}
)");
  tally(gateway, 3, {.target = "/keyed;jsessionid=1?k=the-key-of-acme"});
  tally(gateway, 3, {.target = "/keyed/a;jsessionid=2?k=the-key-of-acme"});
  tally(gateway, 2, {.target = "/keyed/a?k=wrong"});
  gateway.client({.from = "127.0.0.9"}).get("/broken");

  boost::json::value page;
  ASSERT_TRUE(eventually(
      [&] { return (page = boost::json::parse(gateway.admin("GET", "/top").body)).at("requests") == 9; }));
  EXPECT_EQ(page.at("clients"),
            boost::json::parse(R"([{"key": "127.0.0.1", "requests": 8, "refused": 5, "errors": 0},
    {"key": "127.0.0.9", "requests": 1, "refused": 0, "errors": 1}])"));
  EXPECT_EQ(page.at("consumers"),
            boost::json::parse(R"([{"key": "acme", "requests": 3, "refused": 0, "errors": 0}])"));
  EXPECT_EQ(page.at("paths").at(0),
            boost::json::parse(R"({"key": "/keyed/a", "requests": 5, "refused": 2, "errors": 0})"));
  EXPECT_THAT(boost::json::serialize(page), testing::Not(testing::ContainsRegex("jsessionid|the-key")));
  EXPECT_EQ(gateway.admin("GET", "/top?limit=101").status, 400);
}

}  // namespace
}  // namespace tidegate::test
