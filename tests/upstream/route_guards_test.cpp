#include <gmock/gmock.h>

#include "support/config_folder.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

const Request report{.target = "/report"};

class RouteGuards : public testing::TestWithParam<int> {
 protected:
  std::string config(const std::string& guards, const std::string& slots = "100") const {
    return yaml(R"(
      upstreams:
        app:
          endpoints: ["$1", "$2"]
          retries: off
          breaker: {min_requests: 4, count_rejections: true, open_for: 1h}
          bulkhead: {max_concurrent: $4, threads: $5}
      routes:
        - {name: report, match: {path: /report}, upstream: app, $3}
        - {name: invoices, upstream: app})",
                first, second, guards, slots, GetParam());
  }

  void answer_reports(const Handler& handler) {
    for (Backend* backend : {&first, &second})
      backend->set_handler([handler](Exchange& exchange) {
        exchange.request().target == "/report" ? handler(exchange) : exchange.reply({.body = "ok"});
      });
  }

  static int force(const TestGateway& gateway, const std::string& owner, const std::string& how) {
    return gateway.admin("POST", "/" + owner + "/breaker", R"({"force":")" + how + "\"}").status;
  }

  Gate gate;
  Backend first;
  Backend second;
};

INSTANTIATE_TEST_SUITE_P(Threads, RouteGuards, testing::Values(0, 1));

TEST_P(RouteGuards, TimeoutsOpenOnlyTheRoutesOwnBreakerAndEjectNothing) {
  answer_reports(hang());
  const std::string text =
      config("timeouts: {response: 10ms}, breaker: {min_requests: 20, window: 1h, open_for: 1h}");
  TestGateway gateway(text);
  EXPECT_EQ(tally(gateway, 22, report), (Tally{{"504 upstream_timeout", 20}, {"503 breaker_open", 2}}));
  EXPECT_EQ(tally(gateway, 4), (Tally{{"200 ok", 4}}));
  for (const Backend* backend : {&first, &second})
    EXPECT_EQ(shown(gateway, "upstreams/app/endpoints/" + backend->address() + "/state"), "available");
  ASSERT_TRUE(gateway.reload(text).ok());
  EXPECT_EQ(gateway.metric(R"(route_breaker_state{route="report",state="open"})"), 1);
  EXPECT_EQ(shown(gateway, "routes/report/breaker/trips"), "1");
  EXPECT_THAT(gateway.admin("POST", "/explain", R"({"url":"http://a/report"})").body,
              HasSubstr("breaker_open: route report"));
}

TEST_P(RouteGuards, ItsBreakerHasItsOwnIdeaOfAFailure) {
  answer_reports(answer("no", 500));
  const TestGateway gateway(config("breaker: {min_requests: 2, failure_statuses: [500], open_for: 1h}"));
  EXPECT_EQ(tally(gateway, 3, report), (Tally{{"500 no", 2}, {"503 breaker_open", 1}}));
}

TEST_P(RouteGuards, WithItsBreakerOffARouteTripsNone) {
  answer_reports(answer("no", 503));
  const TestGateway gateway(config("breaker: off"));
  EXPECT_EQ(tally(gateway, 30, report), (Tally{{"503 no", 30}}));
  EXPECT_EQ(gateway.get().status, 200);
}

TEST_P(RouteGuards, FailedConnectionsStillEject) {
  const TestGateway gateway(config("breaker: {min_requests: 1000}"));
  first.stop();
  tally(gateway, 30, report);
  EXPECT_EQ(shown(gateway, "upstreams/app/endpoints/" + first.address() + "/state"), "ejected");
}

TEST_P(RouteGuards, OnlyAForceOnTheUpstreamsBreakerReachesTheRoute) {
  for (Backend* backend : {&first, &second})
    backend->set_handler([](Exchange& exchange) {
      exchange.reply({.status = exchange.request().target == "/report" ? 200 : 503});
    });
  const TestGateway gateway(config("breaker: {}"));
  ASSERT_EQ(tally(gateway, 5).at("503 breaker_open"), 1);
  EXPECT_EQ(gateway.fetch(report).status, 200);
  for (const std::string owner : {"upstreams/app", "routes/report"}) {
    ASSERT_EQ(force(gateway, owner, "open"), 200);
    EXPECT_EQ(gateway.fetch(report).summary(), "503 breaker_open");
    ASSERT_EQ(force(gateway, owner, "auto"), 200);
    EXPECT_EQ(gateway.fetch(report).status, 200);
  }
  EXPECT_EQ(force(gateway, "routes/invoices", "open"), 404);
  EXPECT_EQ(force(gateway, "routes/none", "open"), 404);
}

TEST_P(RouteGuards, WhatWaitsForTheRoutesSlotHoldsNoneOfTheUpstreams) {
  answer_reports(held(gate));
  const TestGateway gateway(config("bulkhead: {max_concurrent: 1, queue: 2, queue_timeout: 1m}", "2"));
  std::vector<Call> calls = start_calls(gateway, 3, report);
  ASSERT_EQ(gateway.await_metric(R"(route_bulkhead_queued{route="report"})", 2), 2);
  EXPECT_EQ(tally(gateway, 10, report), (Tally{{"503 bulkhead_full", 10}}));
  EXPECT_EQ(gateway.get().summary(), "200 ok");
  gate.open();
  EXPECT_EQ(tally(calls), (Tally{{"200 ok", 3}}));
  EXPECT_EQ(gateway.await_metric(R"(route_bulkhead_active{route="report"})", 0), 0);
}

TEST_P(RouteGuards, ARefusalByTheUpstreamsBulkheadFreesTheRoutesSlot) {
  answer_reports(held(gate));
  const TestGateway gateway(config("breaker: off, bulkhead: {max_concurrent: 2}", "1"));
  const Call holding = gateway.start(report);
  ASSERT_EQ(gateway.await_metric(R"(bulkhead_active{upstream="app"})", 1), 1);
  EXPECT_EQ(tally(gateway, 3, report), (Tally{{"503 bulkhead_full", 3}}));
  EXPECT_EQ(shown(gateway, "routes/report/bulkhead/active"), "1");
}

TEST(RouteGuardOptions, AreRefusedWhereTheyWouldBeIgnored) {
  const ConfigFolder folder;
  EXPECT_THAT(folder.errors("routes: [{name: a, respond: {}, breaker: {}}]"), HasSubstr("has no effect"));
  EXPECT_THAT(folder.errors(proxy_to("127.0.0.1:1", "", "bulkhead: {threads: 1}")),
              HasSubstr("threads belong to an upstream"));
}

}  // namespace
}  // namespace tidegate::test
