#include <string>

#include "upstream/trio.hpp"

namespace tidegate::test {
namespace {

class OperatorControl : public Trio {
 protected:
  int force(const std::string& state) const {
    return gateway.admin("POST", "/upstreams/app/breaker", "{\"force\": \"" + state + "\"}").status;
  }

  TestGateway gateway{proxy_to(a, "breaker: {min_requests: 2, open_for: 1h}")};
};

TEST_F(OperatorControl, HoldsABreakerOpenOverAReloadUntilReleased) {
  ASSERT_EQ(force("open"), 200);
  ASSERT_TRUE(gateway.reload(proxy_to(a, "breaker: {open_for: 1ms}")).ok());

  EXPECT_EQ(tally(gateway, 10), (Tally{{"503 breaker_open", 10}}));
  EXPECT_EQ(shown(gateway, "upstreams/app/breaker/force"), "open");

  ASSERT_EQ(force("auto"), 200);
  EXPECT_EQ(gateway.get().summary(), "200 a");
}

TEST_F(OperatorControl, HoldsABreakerClosedWhateverFails) {
  a.set_handler(answer("down", 503));
  ASSERT_EQ(tally(gateway, 3)["503 breaker_open"], 1);

  ASSERT_EQ(force("closed"), 200);
  EXPECT_EQ(tally(gateway, 10), (Tally{{"503 down", 10}}));

  ASSERT_EQ(force("auto"), 200);
  EXPECT_EQ(tally(gateway, 3)["503 breaker_open"], 1);
}

TEST_F(OperatorControl, DrainsAnEndpointWithoutCuttingItsCall) {
  a.set_handler(held(gate, answer("a")));
  Call call = gateway.start();
  ASSERT_TRUE(a.await(1));

  ASSERT_EQ(set_drained(gateway, a, true), 200);

  EXPECT_EQ(gateway.get().summary(), "503 no_healthy_endpoint");
  gate.open();
  EXPECT_EQ(call.reply().summary(), "200 a");
}

TEST_F(OperatorControl, KeepsADrainOverAReloadUntilItIsEnded) {
  ASSERT_EQ(set_drained(gateway, a, true), 200);
  ASSERT_TRUE(gateway.reload(over_all()).ok());

  EXPECT_EQ(shown(gateway, state_path(a)), "drained");
  EXPECT_EQ(tally(gateway, 12)["200 a"], 0);

  ASSERT_EQ(set_drained(gateway, a, false), 200);
  EXPECT_EQ(tally(gateway, 12)["200 a"], 4);
}

TEST_F(OperatorControl, IsForgottenWithItsUpstream) {
  ASSERT_EQ(force("open"), 200);

  ASSERT_TRUE(gateway.reload(respond_with("none")).ok());
  EXPECT_FALSE(gateway.has_metric(R"(breaker_state{upstream="app",state="open"})"));
  ASSERT_TRUE(gateway.reload(proxy_to(a)).ok());

  EXPECT_EQ(gateway.get().summary(), "200 a");
}

TEST_F(OperatorControl, RefusesWhatItCannotUnderstandOrFind) {
  const std::string endpoint = "/upstreams/app/endpoints/" + a.address();
  for (const char* body : {"", "open", "{}", "[]", R"({"force": "ajar"})", R"({"drain": "maybe"})"}) {
    EXPECT_EQ(gateway.admin("POST", "/upstreams/app/breaker", body).status, 400) << body;
    EXPECT_EQ(gateway.admin("POST", endpoint, body).status, 400) << body;
  }
  EXPECT_EQ(gateway.admin("POST", "/upstreams/other/breaker", R"({"force": "open"})").status, 404);
  EXPECT_EQ(set_drained(gateway, b, true), 404);

  EXPECT_EQ(gateway.get().summary(), "200 a");
}

TEST(EndpointCause, IsItsFaultAgainOnceADrainEnds) {
  const ClosedPort dead;
  TestGateway gateway(proxy_to(dead, "health_check: {type: tcp}"));
  const std::string endpoint = "upstreams/app/endpoints/" + dead.address();
  ASSERT_EQ(await_shown(gateway, endpoint + "/state", "unhealthy"), "unhealthy");

  for (const char* body : {R"({"drain": true})", R"({"drain": false})"})
    ASSERT_EQ(gateway.admin("POST", "/" + endpoint, body).status, 200);

  EXPECT_THAT(shown(gateway, endpoint + "/cause"), testing::HasSubstr("health check fails"));
}

}  // namespace
}  // namespace tidegate::test
