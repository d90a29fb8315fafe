#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "discovered.hpp"
#include "support/config_folder.hpp"
#include "tidegate/review/traffic_diff.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

class ServicesRoute : public Discovered {
 protected:
  ServicesRoute() {
    eureka.list(
        {{"ORDERS", Eureka::instance(a)}, {"CARTS", Eureka::instance(b)}, {"ADMIN-UI", Eureka::instance(c)}});
  }

  std::string config(const std::string& keys = "only: \"*\", except: [Admin-*]",
                     const std::string& route = "") const {
    return eureka.block() +
           yaml("routes:\n  - {name: api, match: {prefix: /api}, services: {from: eureka, $1}, $2}\n", keys,
                route);
  }
};

TEST_F(ServicesRoute, SendsARequestToTheServiceThatItNames) {
  const TestGateway gateway(config());
  ASSERT_TRUE(comes_to_answer(gateway, "200 b", "/api/carts"));
  EXPECT_EQ(b.last().target, "/");
  for (const std::string start : {"/api/orders", "//api//orders", "/api/%6Frders", "/api/carts/../orders"}) {
    EXPECT_EQ(gateway.get(start + "/a%2Fb/?x=1").summary(), "200 a") << start;
    EXPECT_EQ(a.last().target, "/a%2Fb/?x=1") << start;
    EXPECT_EQ(a.last().headers.get("X-Forwarded-Prefix"), "/api/orders");
  }
  EXPECT_EQ(shown(gateway, "routes/api/upstreams"), R"(["eureka:carts","eureka:orders"])");
  EXPECT_EQ(gateway.metric(R"(discovery_up{upstream="eureka:*",source="eureka"})"), 1);
}

TEST_F(ServicesRoute, NoOtherSpellingOrNameGetsThroughOrCreatesAnything) {
  const TestGateway gateway(config() +
                            "  - {name: guard, match: {prefix: /api/orders}, respond: {status: 403}}\n");
  ASSERT_TRUE(comes_to_answer(gateway, "200 b", "/api/carts"));
  for (const std::string name : {"ORDERS", "Orders", "%4Frders", "orders;x", "orders.", "orders%2Fx",
                                 "orders%20", "admin-ui", "ADMIN-UI", "absent", "*", ""})
    EXPECT_EQ(gateway.get("/api/" + name).summary(), "404 no_route") << name;
  EXPECT_EQ(gateway.get("/api/%6Frders").status, 403);
  EXPECT_EQ(a.count() + c.count(), 0);
  EXPECT_EQ(gateway.status().at("upstreams").as_array().size(), 2U);
}

TEST_F(ServicesRoute, EachServiceHasTheDefaultsAndABreakerOfItsOwnThatLastsThroughAReload) {
  const std::string defaults = "defaults: {upstream: {balancer: maglev}}\n";
  TestGateway gateway(defaults + config());
  ASSERT_TRUE(comes_to_answer(gateway, "200 a", "/api/orders"));
  EXPECT_EQ(shown(gateway, "upstreams/eureka:orders/balancer"), "maglev");
  ASSERT_EQ(gateway.admin("POST", "/upstreams/eureka:orders/breaker", R"({"force": "open"})").status, 200);
  ASSERT_TRUE(gateway.reload(config("only: [orders, admin-ui]", "fallback: {respond: {body: spare}}")).ok());
  EXPECT_EQ(gateway.get("/api/orders").summary(), "200 spare");
  EXPECT_EQ(gateway.get("/api/admin-ui").summary(), "200 c");
  EXPECT_EQ(gateway.get("/api/carts").summary(), "404 no_route");
  EXPECT_EQ(shown(gateway, "upstreams/eureka:orders/balancer"), "round_robin");
}

TEST_F(ServicesRoute, FollowsServicesAsTheyComeAndGo) {
  a.set_handler(held(gate, answer("a")));
  const TestGateway gateway(config());
  ASSERT_TRUE(comes_to_answer(gateway, "200 b", "/api/carts"));
  Call call = gateway.start({.target = "/api/orders"});
  ASSERT_TRUE(a.await(1));
  eureka.list({{"USERS", Eureka::instance(c)}});
  ASSERT_TRUE(comes_to_answer(gateway, "200 c", "/api/users"));
  EXPECT_EQ(gateway.get("/api/orders").summary(), "404 no_route");
  gate.open();
  EXPECT_EQ(call.reply().summary(), "200 a");
}

TEST_F(ServicesRoute, ARegistryThatHasNotAnsweredIsNoReasonForA404) {
  eureka.server.set_handler(answer("", 500));
  EXPECT_EQ(TestGateway(config()).get("/api/orders").summary(), "503 no_healthy_endpoint");
}

TEST_F(ServicesRoute, AReloadThatMovesAServiceToARouteOfItsOwnFailsNoRequest) {
  const std::string apart = config("only: \"*\", except: orders") +
                            "  - {name: own, match: {prefix: /api/orders}, upstream: own}\n" +
                            yaml("upstreams: {own: {endpoints: \"$1\"}}\n", a);
  TestGateway gateway(config());
  ASSERT_TRUE(comes_to_answer(gateway, "200 a", "/api/orders"));
  SteadyLoad load(gateway, {.target = "/api/orders"});
  for (int turn = 0; turn < 10; ++turn) {
    ASSERT_TRUE(gateway.reload(turn % 2 == 0 ? apart : config()).ok());
    ASSERT_TRUE(load.await_more(10));
  }
  EXPECT_THAT(load.stop(), testing::ElementsAre(testing::Key("200 a")));
}

TEST_F(ServicesRoute, WithoutStripThePathIsLeftToRewrite) {
  ASSERT_TRUE(comes_to_answer(TestGateway(config("only: orders, strip: false", "rewrite: {prefix: /v1}")),
                              "200 a", "/api/orders/x"));
  EXPECT_EQ(a.last().target, "/v1/orders/x");
}

TEST_F(ServicesRoute, IsExplainedWithAndWithoutTheRegistry) {
  const auto snapshot = ConfigFolder().snapshot(config());
  const gateway::Explanation offline = explained(*snapshot, {.url = "http://x/api/absent/1"});
  EXPECT_EQ(offline.upstream + " " + offline.target + " " + offline.discovery,
            "eureka:absent /1 eureka absent");
  EXPECT_THAT(explained(*snapshot, {.url = "http://x/api/admin-ui"}).refusal, HasSubstr("does not allow"));

  const TestGateway gateway(config());
  ASSERT_TRUE(comes_to_answer(gateway, "200 b", "/api/carts"));
  EXPECT_THAT(gateway.admin("POST", "/explain", R"({"url": "http://x/api/absent"})").body,
              HasSubstr("the registry has no service absent"));
}

TEST_F(ServicesRoute, DiffShowsWhatItsListsOpenAndClose) {
  const auto with = [&](const std::string& except) {
    return ConfigFolder().snapshot(config("only: \"*\", except: [" + except + "]") +
                                   "  - {name: guard, match: {prefix: /sec}, filters: [api_key], services: "
                                   "{from: eureka, only: admin-*}}\nconsumers: {me: {api_keys: key}}\n");
  };
  const auto before = with("admin-*");
  const review::TrafficDiff same(*before, *with("ADMIN-*"));
  EXPECT_FALSE(same.may_move() || same.may_weaken_auth() || !same.newly_routed.empty());

  const review::TrafficDiff opened(*before, *with(""));
  ASSERT_FALSE(opened.weakened_in_place.empty());
  EXPECT_EQ(opened.weakened_in_place[0].from.name, "guard");
  EXPECT_THAT(opened.weakened_in_place[0].sample.value().url, HasSubstr("/api/admin-"));
  EXPECT_FALSE(opened.may_move());

  const review::TrafficDiff closed(*before, *with("admin-*, carts"));
  ASSERT_EQ(closed.moved.size(), 1U);
  EXPECT_THAT(closed.moved[0].sample.value().url, testing::EndsWith("/api/carts"));
  EXPECT_FALSE(closed.may_weaken_auth());
}

}  // namespace
}  // namespace tidegate::test
