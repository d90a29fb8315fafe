#include <fstream>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "discovered.hpp"
#include "tidegate/admin/pages.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

class FileDiscovery : public Discovered {
 protected:
  std::string config(const std::string& more = "") const {
    return discovering("file: " + file.string(), more);
  }
  void list(const std::string& entries) const { replace_file(file, "[" + entries + "]"); }

  std::filesystem::path file = folder / "app.yaml";
};

TEST_F(FileDiscovery, AChangeNeedsNoReloadAndWhatStaysKeepsItsStateAndConnections) {
  list(a.address() + ", " + b.address());
  const TestGateway gateway(config("pool: {idle_timeout: 1h}"));
  ASSERT_TRUE(becomes(gateway, b, "available"));
  ASSERT_EQ(set_drained(gateway, b, true), 200);
  Client client = gateway.client();
  ASSERT_EQ(client.get().summary(), "200 a");

  list(entry(c, "tier: 1, weight: 3, zone: z") + ", " + b.address() + ", " + entry(a, "weight: 100"));
  ASSERT_TRUE(becomes(gateway, c, "available"));
  EXPECT_EQ(client.get().summary(), "200 a");
  EXPECT_EQ(a.connections(), 1);
  EXPECT_EQ(shown(gateway, state_path(b)), "drained");
  EXPECT_EQ(shown(gateway, "generation"), "1");
}

TEST_F(FileDiscovery, ARemovedEndpointFinishesItsRequests) {
  a.set_handler(held(gate, answer("a")));
  list(a.address());
  const TestGateway gateway(config());
  Call call = gateway.start();
  ASSERT_TRUE(a.await(1));
  list(b.address());
  ASSERT_TRUE(becomes(gateway, a, "absent"));
  EXPECT_EQ(tally(gateway, 4), (Tally{{"200 b", 4}}));
  gate.open();
  EXPECT_EQ(call.reply().summary(), "200 a");
  EXPECT_TRUE(eventually([&] { return a.open_connections() == 0; }));
}

TEST_F(FileDiscovery, ABrokenFileKeepsTheLastListAndAnEmptyListEmptiesIt) {
  const TestGateway gateway(config());
  ASSERT_TRUE(source_is(gateway, "failing"));
  EXPECT_EQ(gateway.get().summary(), "503 no_healthy_endpoint");
  for (const std::string text : {"[\"127.0.0.1:1\", ", "endpoints: []", "[nonsense]", "# nothing\n", ""}) {
    list(a.address());
    ASSERT_TRUE(source_is(gateway, "ok"));
    replace_file(file, text);
    ASSERT_TRUE(source_is(gateway, "failing")) << text;
    EXPECT_TRUE(comes_to_answer(gateway, "200 a")) << text;
  }
  EXPECT_EQ(gateway.metric(R"(discovery_up{upstream="app",source="file"})"), 0);
  list("");
  EXPECT_TRUE(comes_to_answer(gateway, "503 no_healthy_endpoint"));
}

TEST_F(FileDiscovery, AMalformedEntryIsSkipped) {
  write_file(
      file,
      "\xef\xbb\xbf- no-port\r\n- {address: \"127.0.0.1:1\", wieght: 2}\r\n- ${UNSET:-localhost}:1\r\n- " +
          a.address());
  const TestGateway gateway(config());
  EXPECT_TRUE(comes_to_answer(gateway, "200 a"));
  EXPECT_EQ(shown(gateway, "upstreams/app/discovery/skipped"), "3");
  EXPECT_THAT(shown(gateway, "upstreams/app/discovery/warning"), HasSubstr("line 1"));
}

TEST_F(FileDiscovery, AFileThatIsBeingWrittenIsLeftAndHoldsUpNoOther) {
  file = folder / "later/app.yaml";
  const auto other = folder.write("other.json", "[]");
  const TestGateway gateway(
      yaml("upstreams: {app: {discover: {file: $1}}, other: {discover: {file: $2}}}\nroutes: [{name: all, "
           "upstream: app}, {name: other, match: {prefix: /other}, upstream: other}]\n",
           file, other));
  ASSERT_TRUE(source_is(gateway, "failing"));
  folder.write("later/app.yaml", "- " + a.address());
  ASSERT_TRUE(comes_to_answer(gateway, "200 a"));
  std::ofstream writer(file);
  writer << "- " << b.address() << "\n" << std::flush;
  replace_file(other, "[" + c.address() + "]");
  EXPECT_TRUE(comes_to_answer(gateway, "200 c", "/other"));
  EXPECT_TRUE(source_is(gateway, "failing"));
  EXPECT_EQ(gateway.get().summary(), "200 a");
  writer.close();
  EXPECT_TRUE(comes_to_answer(gateway, "200 b"));
}

TEST_F(FileDiscovery, AReloadToASourceThatFailsKeepsTheOldEndpoints) {
  TestGateway gateway(proxy_to(a));
  ASSERT_TRUE(gateway.reload(config()).ok());
  ASSERT_TRUE(source_is(gateway, "failing"));
  EXPECT_EQ(gateway.get().summary(), "200 a");
  EXPECT_EQ(gateway.admin("GET", "/readyz").status, 200);
  list("localhost:" + std::to_string(b.port()));
  EXPECT_TRUE(comes_to_answer(gateway, "200 b"));
}

TEST_F(FileDiscovery, NewNamesThatDoNotResolveLeaveTheOldEndpoints) {
  FakeDns dns;
  list(a.address());
  const TestGateway gateway(config("dns_refresh: 20ms"), {.lookup = dns.lookup()});
  ASSERT_TRUE(comes_to_answer(gateway, "200 a"));
  list("new.test:" + std::to_string(b.port()));
  ASSERT_TRUE(eventually([&] { return dns.lookups("new.test") > 3; }));
  EXPECT_EQ(gateway.get().summary(), "200 a");
  dns.set("new.test", {"127.0.0.1"});
  EXPECT_TRUE(comes_to_answer(gateway, "200 b"));
}

class Churn : public FileDiscovery, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Each, Churn,
                         testing::Values("round_robin", "consistent_hash", "maglev", "least_latency"),
                         named_by_value);

TEST_P(Churn, FailsNoRequest) {
  list(a.address());
  TestGateway gateway(config("balancer: " + GetParam()));
  ASSERT_TRUE(comes_to_answer(gateway, "200 a"));
  SteadyLoad load(gateway);
  const std::array backends = {&b, &c, &a};
  for (int change = 0; change < 12; ++change) {
    const Backend& next = *backends.at(change % 3);
    list(entry(next, yaml("tier: $1", change % 2)));
    if (change % 4 == 0) {
      ASSERT_TRUE(
          gateway.reload(config(yaml("balancer: $1, timeouts: {response: 6$2s}", GetParam(), change))).ok());
    }
    ASSERT_TRUE(becomes(gateway, next, "available"));
    ASSERT_TRUE(load.await_more(10));
  }
  for (const auto& [summary, count] : load.stop()) EXPECT_THAT(summary, testing::StartsWith("200 "));
}

TEST_F(FileDiscovery, AnOpenStreamKeepsNoOldSetOfEndpoints) {
  a.set_handler(at_first(held(gate)));
  list(a.address());
  const auto main = folder.write(
      "main.yaml",
      "listeners: [{address: \"127.0.0.1:0\"}]\nlog: {access: off}\nserver: {workers: 1}\n" + config());
  std::optional<gateway::Gateway> gateway;
  net::Worker control("control");
  std::uint16_t port = 0;
  control.call([&] {
    gateway.emplace(main, nullptr, nullptr, gateway::Process());
    gateway->start([&] { return admin::make_pages(*gateway); },
                   [](const std::string& error) { EXPECT_EQ(error, ""); });
    port = gateway->ports().front();
  });
  Call call = Client(port).start();
  EXPECT_TRUE(a.await(1));
  std::weak_ptr<const upstream::EndpointSet> old;
  control.call([&] { old = gateway->snapshot().upstreams.at("app")->endpoints(); });
  list(b.address());
  EXPECT_TRUE(eventually([&] { return old.expired(); }));
  gate.open();
  EXPECT_EQ(call.reply().status, 200);
  control.call([&] { gateway.reset(); });
}

}  // namespace
}  // namespace tidegate::test
