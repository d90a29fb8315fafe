#include <string>

#include <gmock/gmock.h>

#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

/// As "200 sorry for breaker_open".
std::string outcome(const Reply& reply) {
  if (!reply.headers.has("Tidegate-Fallback")) return reply.summary();
  return std::to_string(reply.status) + " " + reply.body + " for " + reply.headers.get("Tidegate-Fallback");
}

class FallingBack : public testing::Test {
 protected:
  std::string to_reply(std::string_view upstream = "") const {
    return proxy_to(primary, upstream, "fallback: {respond: {status: 200, body: sorry}, statuses: [500]}");
  }

  std::string to_spare(std::string_view response_timeout = "30s") const {
    return yaml(R"(
      upstreams:
        app: {endpoints: ["$1"], timeouts: {response: $3}}
        spare: {endpoints: ["$2"]}
      routes:
        - {name: all, upstream: app, fallback: {upstream: spare, statuses: [500]}})",
                primary, spare, response_timeout);
  }

  Backend primary;
  Backend spare{echo()};
};

TEST_F(FallingBack, LeavesOtherRepliesAlone) {
  TestGateway gateway(to_reply());
  EXPECT_EQ(outcome(gateway.get()), "200 ok");

  primary.set_handler(answer("down", 503));

  EXPECT_EQ(outcome(gateway.get()), "503 down");
  EXPECT_EQ(gateway.metric(R"(fallbacks_total{route="all"})"), 0);
}

TEST_F(FallingBack, AnswersForEachWayThatACallFails) {
  TestGateway gateway(to_reply("timeouts: {response: 500ms}"));

  primary.set_handler(drop());
  EXPECT_EQ(outcome(gateway.get()), "200 sorry for upstream_reset");
  primary.set_handler(hang());
  EXPECT_EQ(outcome(gateway.get()), "200 sorry for upstream_timeout");
  primary.set_handler(answer("bug", 500));
  EXPECT_EQ(outcome(gateway.get()), "200 sorry for upstream_status");
  primary.stop();
  EXPECT_EQ(outcome(gateway.get()), "200 sorry for upstream_connect");

  EXPECT_EQ(gateway.await_metric(R"(fallbacks_total{route="all"})", 4), 4);
}

TEST_F(FallingBack, AnswersForEachGuard) {
  primary.set_handler(hang());
  TestGateway gateway(to_reply("bulkhead: {max_concurrent: 1}"));

  Call holder = gateway.start();
  ASSERT_TRUE(primary.await(1));
  EXPECT_EQ(outcome(gateway.get()), "200 sorry for bulkhead_full");
  holder.cancel();
  ASSERT_EQ(gateway.await_metric(R"(bulkhead_active{upstream="app"})", 0), 0);

  gateway.admin("POST", "/upstreams/app/endpoints/" + primary.address(), R"({"drain": true})");
  EXPECT_EQ(outcome(gateway.get()), "200 sorry for no_healthy_endpoint");

  gateway.admin("POST", "/upstreams/app/breaker", R"({"force": "open"})");
  EXPECT_EQ(outcome(gateway.get()), "200 sorry for breaker_open");
}

TEST_F(FallingBack, HidesNoFailureFromTheBreaker) {
  primary.stop();
  TestGateway gateway(to_reply("breaker: {min_requests: 1, open_for: 1h}"));

  EXPECT_EQ(outcome(gateway.get()), "200 sorry for upstream_connect");
  EXPECT_EQ(outcome(gateway.get()), "200 sorry for breaker_open");
}

TEST_F(FallingBack, MovesAPostThatNeverLeft) {
  primary.stop();
  TestGateway gateway(to_spare());

  EXPECT_EQ(outcome(gateway.post("/", "pay")), "200 pay for upstream_connect");
}

TEST_F(FallingBack, ResendsOnlyWhatIsSafeToRepeat) {
  primary.set_handler(drop());
  TestGateway gateway(to_spare());

  EXPECT_EQ(outcome(gateway.post("/", "pay")), "502 upstream_reset");
  EXPECT_EQ(outcome(gateway.fetch({.method = "PUT", .body = noise(100'000)})), "502 upstream_reset");
  primary.set_handler(answer("bug", 500));
  EXPECT_EQ(outcome(gateway.post("/", "pay")), "500 bug");
  EXPECT_EQ(spare.count(), 0);

  EXPECT_EQ(outcome(gateway.fetch({.method = "PUT", .body = "save"})), "200 save for upstream_status");
}

TEST_F(FallingBack, HasTheDeadlineAndGuardsOfItsOwnUpstream) {
  primary.set_handler(hang());
  TestGateway gateway(to_spare("300ms"));
  EXPECT_EQ(outcome(gateway.fetch({.method = "PUT", .body = "save"})), "200 save for upstream_timeout");

  gateway.admin("POST", "/upstreams/spare/breaker", R"({"force": "open"})");

  EXPECT_EQ(gateway.get().summary(), "503 breaker_open");
  EXPECT_EQ(spare.count(), 1);
}

TEST(FallbackCause, StaysOutOfLaterRequestsLogLines) {
  const ClosedPort dead;
  TestGateway gateway(yaml(R"(
      server: {workers: 1}
      upstreams: {app: {endpoints: "$1"}}
      routes:
        - {name: broken, match: {prefix: /broken}, upstream: app, fallback: {respond: {body: spare}}}
        - {name: well, respond: {body: ok}}
  )",
                           dead));
  ASSERT_EQ(gateway.get("/broken").summary(), "200 spare");
  ASSERT_TRUE(gateway.access_log().at(0).at("error").is_string());

  ASSERT_EQ(gateway.get("/well").summary(), "200 ok");

  EXPECT_EQ(gateway.access_log(2).at(1).at("error"), nullptr);
}

}  // namespace
}  // namespace tidegate::test
