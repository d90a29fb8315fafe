#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "trio.hpp"

namespace tidegate::test {
namespace {

/// The first attempt goes to `a`, and a hedge to `b`.
class Hedging : public Trio {
 protected:
  std::string config(const std::string& retries = "", const std::string& more = "") const {
    return balance_over({a.address(), entry(b, "tier: 1")},
                        "retries: {hedge: 5ms, " + retries + "}, " + more);
  }

  /// Lets the first attempt answer once it has been late for a while.
  void expect_no_hedge(const TestGateway& gateway, const Request& request = {}) {
    a.set_handler(held(gate, answer("a")));
    const int before = a.count();
    Call call = gateway.start(request);
    ASSERT_TRUE(a.await(before + 1));
    EXPECT_TRUE(stays([&] { return b.count() == 0; }));
    gate.open();
    EXPECT_EQ(call.reply().summary(), "200 a");
  }
};

class HedgingOver : public Hedging, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Each, HedgingOver,
                         testing::Values("protocol: http1", "protocol: http2", "bulkhead: {threads: 2}"));

TEST_P(HedgingOver, TheHedgeWinsAndTheCancelledAttemptCountsAgainstNobody) {
  a.set_handler(held(gate));
  b.set_handler(echo());
  const TestGateway gateway(config("", "ejection: {errors: 1, max_percent: 100}, " + GetParam()));
  EXPECT_EQ(gateway.get().status, 200);
  EXPECT_EQ(shown(gateway, state_path(a)), "available");
  EXPECT_EQ(shown(gateway, "upstreams/app/breaker/failures"), "0");
  EXPECT_EQ(await_shown(gateway, "upstreams/app/endpoints/" + a.address() + "/in_flight", "0"), "0");
  EXPECT_EQ(gateway.metric("hedges_won_total{upstream=\"app\"}"), 1);
  const boost::json::object line = gateway.access_log()[0];
  EXPECT_EQ(line.at("endpoint").as_string(), b.address());
  EXPECT_EQ(line.at("attempts"), 2);
  EXPECT_TRUE(eventually([&] { return a.active() == 0; }));

  EXPECT_EQ(gateway.fetch({.method = "PUT", .body = "whole"}).summary(), "200 whole");
}

TEST_F(Hedging, TheFirstAttemptMayStillWin) {
  a.set_handler(held(gate, answer("a")));
  b.set_handler(hang());
  const TestGateway gateway(config());
  Call call = gateway.start();
  ASSERT_TRUE(b.await(1));
  gate.open();
  EXPECT_EQ(call.reply().summary(), "200 a");
  EXPECT_TRUE(eventually([&] { return b.active() == 0; }));
  EXPECT_EQ(gateway.metric("hedges_total{upstream=\"app\"}"), 1);
  EXPECT_EQ(gateway.metric("hedges_won_total{upstream=\"app\"}"), 0);
  EXPECT_EQ(gateway.access_log()[0].at("endpoint").as_string(), a.address());
}

TEST_F(Hedging, AHedgeThatFailsLeavesTheFirstAttempt) {
  for (const Handler& failing : {drop(), answer("b", 503)}) {
    gate.close();
    a.set_handler(held(gate, answer("a")));
    b.set_handler(failing);
    const TestGateway gateway(config("when: [reset, 503]", "ejection: {errors: 1}"));
    Call call = gateway.start();
    ASSERT_TRUE(becomes(gateway, b, "ejected"));
    gate.open();
    EXPECT_EQ(call.reply().summary(), "200 a");
  }
}

TEST_F(Hedging, AFirstAttemptThatFailsLeavesTheHedge) {
  a.set_handler(held(gate, drop()));
  b.set_handler(held(later_gate, answer("b")));
  const TestGateway gateway(config("max: 1", "ejection: {errors: 1}"));
  Call call = gateway.start();
  ASSERT_TRUE(b.await(1));
  gate.open();
  ASSERT_TRUE(becomes(gateway, a, "ejected"));
  later_gate.open();
  EXPECT_EQ(call.reply().summary(), "200 b");
}

TEST_F(Hedging, ATimeoutOrAClientThatLeavesEndsBoth) {
  a.set_handler(hang());
  b.set_handler(hang());
  const TestGateway gateway(config());
  Call call = gateway.start();
  ASSERT_TRUE(a.await(1) && b.await(1));
  call.cancel();
  EXPECT_TRUE(eventually([&] { return a.active() + b.active() == 0; }));

  const TestGateway hasty(config("", "timeouts: {response: 100ms}"));
  EXPECT_EQ(hasty.get().summary(), "504 upstream_timeout");
  EXPECT_TRUE(eventually([&] { return a.active() + b.active() == 0; }));
}

TEST_F(Hedging, SparesAPost) {
  expect_no_hedge(TestGateway(config()), {.method = "POST", .body = "once"});
}

TEST_F(Hedging, SparesABodyOverMaxBody) {
  expect_no_hedge(TestGateway(config("max_body: 2")), {.method = "PUT", .body = "large"});
}

TEST_F(Hedging, NeedsAnotherEndpoint) {
  expect_no_hedge(TestGateway(proxy_to(a, "retries: {hedge: 5ms}")));
  EXPECT_EQ(a.count(), 1);
}

TEST_F(Hedging, SparesAPinnedClient) {
  const std::string cookie = TestGateway(proxy_to(a, "sticky: lane")).get().headers.get("Set-Cookie");
  expect_no_hedge(TestGateway(config("", "sticky: lane")), {.headers = {{"Cookie", cookie}}});
}

TEST_F(Hedging, KeepsToTheRetryBudget) {
  a.set_handler(held(gate, answer("a")));
  const TestGateway gateway(config("budget_percent: 0"));
  const Stopwatch watch;
  std::vector<Call> calls = start_calls(gateway, 60);
  ASSERT_TRUE(b.await(10));
  gate.open();
  const int answered_by_hedges = tally(calls)["200 b"];
  EXPECT_EQ(answered_by_hedges, gateway.metric("hedges_won_total{upstream=\"app\"}"));
  EXPECT_LE(b.count(), 11 + 10 * watch.seconds());
}

TEST_F(Hedging, ByPercentileBeginsOnceItHasSamples) {
  const TestGateway gateway(
      balance_over({a.address(), entry(b, "tier: 1")}, "retries: {hedge: p95, budget_percent: 1000}"));
  expect_no_hedge(gateway);
  ASSERT_TRUE(eventually([&] { return gateway.get().status == 200 && a.count() > 60; }));
  a.set_handler(hang());
  EXPECT_EQ(gateway.get().summary(), "200 b");
}

}  // namespace
}  // namespace tidegate::test
