#include <atomic>
#include <future>
#include <string>
#include <vector>

#include <boost/json/serialize.hpp>
#include <gmock/gmock.h>

#include "support/log_capture.hpp"
#include "support/pairing.hpp"

namespace tidegate::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* broken = "routes:\n  - name: all\n    upstrem: app\n";

TEST(Reloading, AppliesToTheNextRequestOfAnOpenConnection) {
  TestGateway gateway(respond_with("old"));
  Client http1 = gateway.client();
  Client http2 = gateway.client({.version = Version::http2});
  ASSERT_EQ(http1.get().body, "old");
  ASSERT_EQ(http2.get().body, "old");
  const double generation = gateway.metric("config_generation");

  const auto result = gateway.reload(respond_with("new"));

  EXPECT_EQ(http1.get().summary(), "200 new");
  EXPECT_EQ(http2.get().summary(), "200 new");
  EXPECT_EQ(result.generation, generation + 1);
  EXPECT_EQ(gateway.metric("config_generation"), generation + 1);
  EXPECT_EQ(gateway.metric(R"(config_reloads_total{result="success"})"), 1);
}

TEST(Reloading, ABadFileChangesNothingAndShowsEverywhere) {
  LogCapture log;
  TestGateway gateway(respond_with("old"));
  const auto generation = gateway.status().at("generation");

  EXPECT_THAT(gateway.reload(broken).errors,
              Contains(AllOf(HasSubstr("tidegate.yaml:3:5: "), HasSubstr("upstrem"))));

  EXPECT_EQ(gateway.get().summary(), "200 old");
  EXPECT_NE(log.await("upstrem"), "");
  EXPECT_EQ(gateway.metric(R"(config_reloads_total{result="failure"})"), 1);
  const auto status = gateway.status();
  EXPECT_EQ(status.at("generation"), generation);
  EXPECT_EQ(status.at("last_reload").at("ok"), false);
  EXPECT_THAT(boost::json::serialize(status.at("last_reload").at("errors")), HasSubstr("upstrem"));

  ASSERT_TRUE(gateway.reload(respond_with("mended")).ok());
  EXPECT_EQ(gateway.status().at("last_reload").at("ok"), true);
}

TEST(Reloading, AMissingFileChangesNothing) {
  TestGateway gateway(respond_with("old"));
  std::filesystem::remove(gateway.file());

  EXPECT_FALSE(gateway.daemon().reload().ok());
  EXPECT_EQ(gateway.get().summary(), "200 old");
}

TEST(Reloading, SaysWhatChanged) {
  LogCapture log;
  const char* routes = R"(
    routes:
      - {name: kept, match: {prefix: /a}, respond: {status: 200}}
      - {name: edited, match: {prefix: /b}, respond: {status: $1}}
      - {name: $2, respond: {status: 200}})";
  TestGateway gateway(yaml(routes, 200, "dropped"));

  const auto result = gateway.reload("# Every line moves down.\n" + yaml(routes, 201, "fresh"));

  EXPECT_THAT(result.added, ElementsAre("route fresh"));
  EXPECT_THAT(result.changed, ElementsAre("route edited"));
  EXPECT_THAT(result.removed, ElementsAre("route dropped"));
  EXPECT_THAT(result.needs_restart, IsEmpty());
  EXPECT_THAT(log.await("fresh"), AllOf(HasSubstr("edited"), HasSubstr("dropped"), Not(HasSubstr("kept"))));
}

TEST(Reloading, AppliesAllButTheWorkerCount) {
  TestGateway gateway(respond_with("old"));

  const auto result = gateway.reload(respond_with("new") + "server: {workers: 3, max_header_size: 4KiB}");

  EXPECT_THAT(result.needs_restart, ElementsAre("server.workers"));
  EXPECT_EQ(gateway.get().summary(), "200 new");
  EXPECT_EQ(gateway.get("/", {{"X-Large", std::string(5000, 'x')}}).status, 431);
}

TEST(Reloading, FollowsAHangUp) {
  TestGateway gateway(respond_with("old"));
  gateway.rewrite(respond_with("new"));

  gateway.daemon().handle_sighup();

  EXPECT_TRUE(eventually([&] { return gateway.get().body == "new"; }));
}

TEST(Reloading, KeepsCountersAndIdleConnections) {
  Backend backend;
  TestGateway gateway(proxy_to(backend, "pool: {idle_timeout: 1h}"));
  Client client = gateway.client();
  client.get();

  ASSERT_TRUE(gateway
                  .reload(proxy_to(backend, "pool: {idle_timeout: 1h}, timeouts: {response: 9s}",
                                   "rewrite: {host: b.test}"))
                  .ok());
  client.get();

  EXPECT_EQ(backend.last().host, "b.test");
  EXPECT_EQ(backend.connections(), 1);
  EXPECT_EQ(gateway.await_metric(R"(requests_total{route="all",code="200"})", 2), 2);
}

TEST(Reloading, DropsIdleConnectionsThatNoLongerFit) {
  Backend backend;
  TestGateway gateway(proxy_to(backend, "pool: {idle_timeout: 1h}"));
  Client client = gateway.client();
  client.get();

  ASSERT_TRUE(gateway.reload(proxy_to(backend, "pool: {idle_timeout: 1h}, protocol: http2")).ok());
  EXPECT_TRUE(eventually([&] { return backend.open_connections() == 0; }));
  client.get();
  EXPECT_EQ(backend.last().version, Version::http2);

  ASSERT_TRUE(gateway.reload(respond_with("no upstream")).ok());
  EXPECT_TRUE(eventually([&] { return backend.open_connections() == 0; }));
}

std::string named_listeners(const std::vector<std::string>& names) {
  std::string config = "listeners:\n";
  for (const std::string& name : names) config += "  " + yaml("- {name: $1, address: \"127.0.0.1:0\"}", name);
  return config;
}

TEST(Reloading, AddsAListenerAndKeepsTheOthers) {
  TestGateway gateway(respond_with("ok") + named_listeners({"first"}));
  const auto port = gateway.port();

  ASSERT_TRUE(gateway.reload(respond_with("ok") + named_listeners({"second", "first"})).ok());

  EXPECT_EQ(gateway.port(1), port);
  EXPECT_EQ(Client(gateway.port(0)).get().status, 200);
  EXPECT_EQ(Client(gateway.port(1)).get().status, 200);
}

TEST(Reloading, DrainsARemovedListener) {
  Gate gate;
  Backend backend;
  TestGateway gateway(proxy_to(backend) + named_listeners({"removed", "kept"}));
  const auto port = gateway.port();
  Client idle = gateway.client();
  ASSERT_EQ(idle.get().status, 200);
  backend.set_handler(held(gate));
  Call busy = gateway.start();
  ASSERT_TRUE(backend.await(2));

  ASSERT_TRUE(gateway.reload(proxy_to(backend) + named_listeners({"kept"})).ok());

  EXPECT_TRUE(eventually([&] { return !accepts_connections(port) && idle.closed(); }));
  gate.open();
  EXPECT_EQ(busy.reply().summary(), "200 ok");
  EXPECT_EQ(gateway.get().summary(), "200 ok");
}

TEST(Reloading, APortInUseUndoesTheWholeReload) {
  Listener taken;
  ClosedPort spare;
  TestGateway gateway(respond_with("old"));

  const auto result = gateway.reload(
      respond_with("new") +
      yaml(R"(listeners: [{address: "127.0.0.1:0"}, {address: "$1"}, {address: "$2"}])", spare, taken));

  EXPECT_THAT(result.errors, Contains(HasSubstr(taken.address())));
  EXPECT_EQ(gateway.get().summary(), "200 old");
  EXPECT_FALSE(accepts_connections(spare.port()));
}

TEST(Starting, FailsClearlyOnABadFile) {
  EXPECT_THAT(start_error(broken), HasSubstr("tidegate.yaml:3:5: "));
}

TEST(Starting, FailsOnAPortThatAnotherGatewayHolds) {
  TestGateway first(respond_with("first"));
  const std::string address = "127.0.0.1:" + std::to_string(first.port());

  EXPECT_THAT(start_error(respond_with("second") + yaml("listeners: [{address: \"$1\"}]", address)),
              HasSubstr(address));
}

using ReloadingUnderLoad = PairingTest;
INSTANTIATE_TEST_SUITE_P(Over, ReloadingUnderLoad, testing::ValuesIn(all_pairings()),
                         testing::PrintToStringParamName());

TEST_P(ReloadingUnderLoad, FailsNoRequestAndClosesNoConnection) {
  serve(echo());
  std::atomic<bool> stop = false;
  auto load = [&] {
    Client client = connect();
    std::string outcome = "200 hi";
    while (!stop && outcome == "200 hi") outcome = client.post("/", "hi").summary();
    return outcome;
  };
  std::vector<std::future<std::string>> clients(3);
  for (auto& client : clients) client = std::async(std::launch::async, load);

  for (int round = 1; round <= 20 && !HasFailure(); ++round) {
    EXPECT_TRUE(gateway().reload(config("timeouts: {response: " + std::to_string(30 + round) + "s}")).ok());
    EXPECT_TRUE(backend().await(backend().count() + 3));
  }

  stop = true;
  for (auto& client : clients) EXPECT_EQ(client.get(), "200 hi");
}

TEST_P(ReloadingUnderLoad, ACallOutlivesItsRouteAndUpstream) {
  serve(echo());
  Call call = connect().open({.method = "POST"});
  call.send("before,");
  ASSERT_TRUE(backend().await(1));

  const std::string other = "routes: [{name: other, respond: {status: 410}}]\n";
  ASSERT_TRUE(gateway().reload(other + (GetParam().tls ? tls_listener() : "")).ok());
  call.send("after");
  call.finish();

  EXPECT_EQ(call.reply().summary(), "200 before,after");
}

}  // namespace
}  // namespace tidegate::test
