#include <gmock/gmock.h>

#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

/// Signs in a connection after two steps on it, "hello" and then the user's name, as NTLM does.
Handler signing_in_connections() {
  struct Connections {
    std::mutex mutex;
    std::map<int, std::string> users;
  };
  return [known = std::make_shared<Connections>()](Exchange& exchange) {
    const std::string credential = exchange.request().headers.get("Authorization");
    const std::string step = credential.substr(credential.find(' ') + 1);
    std::unique_lock lock(known->mutex);
    std::string& user = known->users[exchange.request().connection];
    if (step == "hello" || (!step.empty() && user == "hello")) user = step;
    const Reply reply =
        user.empty() || user == "hello" ? Reply{.status = 401, .body = "who?"} : Reply{.body = user};
    lock.unlock();
    exchange.reply(reply);
  };
}

std::string sign_in(Client& client, const std::string& scheme, const std::string& user) {
  client.get("/", {{"Authorization", scheme + " hello"}});
  return client.get("/", {{"Authorization", scheme + " " + user}}).summary();
}

const std::string one_worker = "server: {workers: 1}\n";

struct Setting {
  std::string scheme;
  Version client;
  std::string upstream;
};

class ConnectionSignIn : public testing::TestWithParam<Setting> {};

TEST_P(ConnectionSignIn, BelongsToOneClientConnectionAndEndsWithIt) {
  Backend first(signing_in_connections());
  Backend second(signing_in_connections());
  TestGateway gateway(balance_over({first.address(), second.address()}, GetParam().upstream) + one_worker);
  std::optional<Client> alice = gateway.client({.version = GetParam().client});
  std::optional<Client> bob = gateway.client({.version = GetParam().client});

  ASSERT_EQ(sign_in(*alice, GetParam().scheme, "alice"), "200 alice");
  ASSERT_EQ(sign_in(*bob, GetParam().scheme, "bob"), "200 bob");
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(alice->get().summary(), "200 alice");
    EXPECT_EQ(bob->get().summary(), "200 bob");
  }
  alice.reset();
  bob.reset();

  EXPECT_TRUE(eventually([&] { return first.open_connections() + second.open_connections() == 0; }));
}

TEST_P(ConnectionSignIn, IsNotLentToAnotherClient) {
  Backend backend(signing_in_connections());
  TestGateway gateway(proxy_to(backend, GetParam().upstream) + one_worker);
  Client alice = gateway.client({.version = GetParam().client});
  ASSERT_EQ(sign_in(alice, GetParam().scheme, "alice"), "200 alice");

  EXPECT_EQ(tally(gateway, 6), (Tally{{"401 who?", 6}}));
  EXPECT_EQ(alice.get().summary(), "200 alice");
}

INSTANTIATE_TEST_SUITE_P(Over, ConnectionSignIn,
                         testing::Values(Setting{"NTLM", Version::http1, ""},
                                         Setting{"negotiate", Version::http1, "pool: {max_idle: 0}"},
                                         Setting{"Negotiate", Version::http2, ""},
                                         Setting{"NTLM", Version::http1, "protocol: http2"},
                                         Setting{"NTLM", Version::http1,
                                                 "bulkhead: {threads: 3, max_concurrent: 9}"}));

TEST(ConnectionSignInElsewhere, AtAnAuthServiceLetsNoOtherClientPass) {
  Backend service(signing_in_connections());
  TestGateway gateway(respond_behind("{forward_auth: auth}") + one_worker +
                      yaml("upstreams: {auth: {endpoints: \"$1\"}}", service));
  Client alice = gateway.client();
  ASSERT_EQ(sign_in(alice, "NTLM", "alice"), "200 ok");

  EXPECT_EQ(gateway.get().status, 401);
  EXPECT_EQ(alice.get().status, 200);
}

TEST(ConnectionSignInElsewhere, StaysOnOneSideOfASplit) {
  Backend first(signing_in_connections());
  Backend second(signing_in_connections());
  TestGateway gateway(yaml(R"(
      upstreams: {a: {endpoints: "$1"}, b: {endpoints: "$2"}}
      routes: [{name: all, split: {a: 1, b: 1}}]
  )",
                           first, second));
  Client alice = gateway.client();

  ASSERT_EQ(sign_in(alice, "NTLM", "alice"), "200 alice");

  for (int i = 0; i < 20; ++i) EXPECT_EQ(alice.get().summary(), "200 alice");
  EXPECT_EQ(
      gateway
          .admin("POST", "/explain", R"({"url": "http://a.test/", "headers": {"Authorization": "NTLM x"}})")
          .status,
      200);
}

}  // namespace
}  // namespace tidegate::test
