#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

/// Two backends on one port of two loopback addresses.
class NameDiscovery : public testing::Test {
 protected:
  std::string by_name(std::string_view upstream = "dns_refresh: 100ms") const {
    return proxy_to("app.test:" + std::to_string(first.port()), upstream);
  }

  Gate gate;
  Backend first{answer("first")};
  Backend second{answer("second"), {.place = {.ip = "127.0.0.2", .port = first.port()}}};
  FakeDns dns;
};

TEST_F(NameDiscovery, ShowsANameThatDoesNotResolveAndServesFromTheRest) {
  TestGateway gateway(balance_over({"app.test:" + std::to_string(first.port()), second.address()}),
                      {.lookup = dns.lookup()});

  EXPECT_EQ(tally(gateway, 4), (Tally{{"200 second", 4}}));
  EXPECT_TRUE(eventually([&] { return shown(gateway, "upstreams/app/unresolved") != "[]"; }));
  EXPECT_THAT(shown(gateway, "upstreams/app/unresolved"), HasSubstr("app.test"));
}

TEST_F(NameDiscovery, ForgetsAnAddressButFinishesItsCall) {
  dns.set("app.test", {"127.0.0.1"});
  first.set_handler(held(gate, answer("first")));
  TestGateway gateway(by_name(), {.lookup = dns.lookup()});
  Call call = gateway.start();
  ASSERT_TRUE(first.await(1));

  dns.set("app.test", {"127.0.0.2"});

  ASSERT_EQ(await_shown(gateway, "upstreams/app/endpoints/" + first.address(), "absent"), "absent");
  EXPECT_FALSE(
      gateway.has_metric("endpoint_available{upstream=\"app\",endpoint=\"" + first.address() + "\"}"));
  gate.open();
  EXPECT_EQ(call.reply().summary(), "200 first");
}

TEST_F(NameDiscovery, RetriesOnAnotherAddressOfTheName) {
  dns.set("app.test", {"127.0.0.1", "127.0.0.2"});
  first.stop();
  TestGateway gateway(by_name(), {.lookup = dns.lookup()});

  EXPECT_EQ(tally(gateway, 10), (Tally{{"200 second", 10}}));
}

TEST_F(NameDiscovery, KeepsItsAnswerOverAReload) {
  dns.set("app.test", {"127.0.0.1"});
  TestGateway gateway(by_name(), {.lookup = dns.lookup()});
  ASSERT_EQ(gateway.get().summary(), "200 first");
  dns.set("app.test", {});

  ASSERT_TRUE(gateway.reload(by_name("balancer: random")).ok());

  EXPECT_EQ(gateway.get().summary(), "200 first");
}

TEST_F(NameDiscovery, AStuckResolverDelaysNoRequestReloadOrExit) {
  // The lookup may outlive the test.
  struct Resolver {
    std::atomic<int> asked{0};
    std::atomic<int> answered{0};
    Gate unstuck;
  };
  const auto resolver = std::make_shared<Resolver>();
  const auto lookup = [resolver](const std::string&) {
    if (resolver->asked++ > 0) resolver->unstuck.wait();
    ++resolver->answered;
    return std::vector<std::string>{"127.0.0.1"};
  };
  {
    TestGateway gateway(by_name(), {.lookup = lookup});
    ASSERT_TRUE(eventually([&] { return resolver->asked >= 2; }));

    EXPECT_EQ(gateway.get().summary(), "200 first");
    EXPECT_TRUE(gateway.reload(by_name("balancer: random")).ok());
  }

  EXPECT_EQ(resolver->answered.load(), 1);
  resolver->unstuck.open();
}

class DrainedName : public NameDiscovery {
 protected:
  int set_drained(const TestGateway& gateway, bool drained) const {
    const std::string body = drained ? R"({"drain": true})" : R"({"drain": false})";
    return gateway.admin("POST", "/upstreams/app/endpoints/app.test:" + std::to_string(first.port()), body)
        .status;
  }

  static bool shows_drained(const TestGateway& gateway, const Backend& backend) {
    return await_shown(gateway, "upstreams/app/endpoints/" + backend.address() + "/state", "drained") ==
           "drained";
  }
};

TEST_F(DrainedName, CoversTheAddressesThatItGainsLater) {
  dns.set("app.test", {"127.0.0.1"});
  TestGateway gateway(by_name(), {.lookup = dns.lookup()});
  ASSERT_EQ(gateway.get().summary(), "200 first");
  ASSERT_EQ(set_drained(gateway, true), 200);

  dns.set("app.test", {"127.0.0.1", "127.0.0.2"});

  ASSERT_TRUE(shows_drained(gateway, second));
  EXPECT_EQ(tally(gateway, 4), (Tally{{"503 no_healthy_endpoint", 4}}));

  ASSERT_EQ(set_drained(gateway, false), 200);
  EXPECT_TRUE(eventually([&] { return gateway.get().summary() == "200 first"; }));
  EXPECT_TRUE(eventually([&] { return gateway.get().summary() == "200 second"; }));
}

TEST_F(DrainedName, NeedNotHaveResolvedYet) {
  TestGateway gateway(by_name(), {.lookup = dns.lookup()});
  ASSERT_EQ(set_drained(gateway, true), 200);

  dns.set("app.test", {"127.0.0.1"});

  EXPECT_TRUE(shows_drained(gateway, first));
}

TEST_F(DrainedName, IsForgottenWhenItLeavesTheConfig) {
  dns.set("app.test", {"127.0.0.1"});
  TestGateway gateway(by_name(), {.lookup = dns.lookup()});
  ASSERT_EQ(set_drained(gateway, true), 200);

  ASSERT_TRUE(gateway.reload(proxy_to(second)).ok());
  ASSERT_TRUE(gateway.reload(by_name()).ok());

  EXPECT_TRUE(eventually([&] { return gateway.get().summary() == "200 first"; }));
}

TEST_F(NameDiscovery, DropsAddressesOnceAnEmptyAnswerHasLastedButNotOverFailures) {
  dns.set("app.test", {"127.0.0.1"});
  TestGateway gateway(by_name("dns_refresh: 20ms"), {.lookup = dns.lookup()});
  ASSERT_EQ(gateway.get().summary(), "200 first");

  dns.set("app.test", {});
  const int before_failures = dns.lookups("app.test");
  ASSERT_TRUE(eventually([&] { return dns.lookups("app.test") > before_failures + 5; }));
  EXPECT_EQ(gateway.get().summary(), "200 first");

  const int before_removal = dns.lookups("app.test");
  dns.remove_records("app.test");
  ASSERT_TRUE(eventually([&] { return gateway.get().summary() == "503 no_healthy_endpoint"; }));
  EXPECT_GE(dns.lookups("app.test"), before_removal + 3);

  dns.set("app.test", {"127.0.0.2"});
  EXPECT_TRUE(eventually([&] { return gateway.get().summary() == "200 second"; }));
}

TEST_F(NameDiscovery, GivesNoTrafficToAnAddressWithoutARoute) {
  // No host has a route to a link-local address that names no interface, so nothing is ever sent.
  dns.set("app.test", {"127.0.0.1", "fe80::1"});
  TestGateway gateway(by_name("retries: off"), {.lookup = dns.lookup()});

  EXPECT_EQ(tally(gateway, 6), (Tally{{"200 first", 6}}));
}

TEST(NoEndpoints, LoadWithAWarningSoThatTheRestOfAnEditApplies) {
  const Backend backend;
  TestGateway gateway(proxy_to(backend));

  const auto result = gateway.reload(balance_over({}, "tls: {}, balancer: maglev, health_check: {port: 81}"));

  ASSERT_TRUE(result.ok()) << result.errors.front();
  EXPECT_THAT(result.warnings, testing::ElementsAre(HasSubstr("endpoints: is empty")));
  EXPECT_EQ(gateway.get().summary(), "503 no_healthy_endpoint");
  EXPECT_EQ(shown(gateway, "upstreams/app/failed"), "1");
  EXPECT_THAT(gateway.admin("POST", "/explain", R"({"url": "http://a.test/"})").body,
              HasSubstr("no_healthy_endpoint"));
  ASSERT_TRUE(gateway.reload(proxy_to(backend)).ok());
  EXPECT_EQ(gateway.get().summary(), "200 ok");
}

}  // namespace
}  // namespace tidegate::test
