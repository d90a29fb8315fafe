#include "tidegate/admin/traffic_history.hpp"

#include <boost/json.hpp>
#include <gmock/gmock.h>

#include "support/traffic.hpp"
#include "tidegate/metrics/cells.hpp"

namespace tidegate::test {
namespace {

using admin::TrafficHistory;

constexpr TrafficHistory::Counter requests{TrafficHistory::Measure::requests, 0};

/// Runs for an hour, in which each route has one request a step.
TrafficHistory after_an_hour(int routes, std::size_t max_bytes) {
  TrafficHistory::CountsBySubject counts;
  for (int i = 0; i < routes; ++i) counts[{TrafficHistory::Kind::route, std::to_string(i)}][requests] = 1;
  const Time start{1000h};
  TrafficHistory history(start, max_bytes);
  for (Time now = start + 2s; now <= start + 1h; now += 2s) {
    history.record(counts, 0, now);
    history.begin_step();
    EXPECT_LE(history.bytes(), max_bytes);
  }
  return history;
}

Duration span_of(const TrafficHistory& history) {
  return history.steps().back().end - history.steps().front().start;
}

TEST(TrafficHistoryLogic, KeepsAQuarterOfAnHour) {
  EXPECT_EQ(span_of(after_an_hour(2, TrafficHistory::default_max_bytes)), 15min);
}

TEST(TrafficHistoryLogic, WidensItsStepsAndLosesNoCountPastItsBound) {
  const TrafficHistory history = after_an_hour(10, 20'000);

  std::uint64_t counted = 0;
  for (const TrafficHistory::Step& step : history.steps()) {
    if (!step.counts.empty()) counted += step.counts.begin()->second.at(requests);
  }
  EXPECT_GE(span_of(history), 15min);
  EXPECT_LE(span_of(history), 20min);
  EXPECT_EQ(counted, span_of(history) / 2s);
}

TEST(FineHistogram, PlacesAnySpanWithinSevenPercent) {
  for (Duration span = 1us; span < 4h; span += span / 50 + 1us) {
    metrics::FineHistogram histogram;
    histogram.observe(span);
    const auto totals = histogram.totals();
    const double seconds = static_cast<double>(to_micros(span)) / 1e6;
    EXPECT_NEAR(metrics::FineHistogram::middle_seconds(std::ranges::find(totals, 1U) - totals.begin()),
                seconds, 0.07 * seconds);
  }
}

TEST(HistoryPage, CountsRoutesUpstreamsLimitsAndWhatFoundNoRoute) {
  const Backend backend(answer("broken", 500));
  const std::string config =
      proxy_to(backend, "", "match: {prefix: /app}, filters: [" + limit_of("limit: 3, per: 1h") + "]");
  TestGateway gateway(config);
  tally(gateway, 4, {.target = "/app"});
  ASSERT_TRUE(gateway.reload(config).ok());
  gateway.get("/elsewhere");
  gateway.get("/%zz");
  gateway.access_log(6);

  const boost::json::value page = boost::json::parse(gateway.admin("GET", "/history?minutes=5").body);

  EXPECT_EQ(page.at_pointer("/all/requests"), 6);
  EXPECT_EQ(page.at_pointer("/routes/all/statuses"), boost::json::parse(R"({"429": 1, "500": 3})"));
  EXPECT_EQ(page.at_pointer("/unrouted/errors"), boost::json::parse(R"({"no_route": 1, "bad_request": 1})"));
  EXPECT_EQ(page.at_pointer("/upstreams/app/failed"), 3);
  EXPECT_EQ(page.at_pointer("/limits/all/limited"), 1);
  EXPECT_EQ(page.at_pointer("/all/series/p99").as_array().size(), page.at("points").as_array().size());
}

TEST(HistoryPage, KeepsWhatARemovedRouteCounted) {
  TestGateway gateway(respond_with("ok"));
  tally(gateway, 3);

  ASSERT_TRUE(gateway.reload("routes: []").ok());

  EXPECT_EQ(boost::json::parse(gateway.admin("GET", "/history").body).at_pointer("/routes/all/requests"), 3);
}

TEST(HistoryPage, IsGuardedAndChecksItsSpan) {
  TestGateway gateway(respond_with("ok") + "admin: {token: sesame}");

  EXPECT_EQ(gateway.admin("GET", "/history").status, 401);
  for (const std::string minutes : {"0", "16", "1.5", ""})
    EXPECT_EQ(
        gateway.admin("GET", "/history?minutes=" + minutes, "", {{"Authorization", "Bearer sesame"}}).status,
        400);
}

}  // namespace
}  // namespace tidegate::test
