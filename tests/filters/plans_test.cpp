#include <boost/json/parse.hpp>
#include <gmock/gmock.h>

#include "filters/caller_fixture.hpp"
#include "support/config_folder.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

std::string limited(const std::string& keys, const std::string& known = customers) {
  return respond_behind("api_key, " + limit_of("name: quota, key: consumer, " + keys)) + known;
}

boost::json::object usage(const TestGateway& gateway, const std::string& key,
                          const std::string& method = "GET") {
  return boost::json::parse(gateway.admin(method, "/limits/quota/keys/" + key).body).as_object();
}

TEST(Plans, AnOverrideComesBeforeThePlanAndThePlanBeforeTheLimit) {
  const TestGateway gateway(
      limited("limit: 1, per: 1h, plans: {pro: 3, enterprise: unlimited}, overrides: {globex: 2}"));
  for (const auto& [consumer, passed] : {std::pair("hobbyist", 1), {"globex", 2}, {"acme", 3}})
    EXPECT_EQ(tally(gateway, 5, with_key_of(consumer)).at("200 ok"), passed) << consumer;
}

TEST(Plans, UnlimitedIsNeverRefusedOrToldOfALimit) {
  for (const std::string per : {"1h", "year"}) {
    const TestGateway gateway(limited("limit: 1, plans: {enterprise: unlimited}, per: " + per));
    EXPECT_EQ(tally(gateway, 5, with_key_of("globex")), (Tally{{"200 ok", 5}}));
    EXPECT_FALSE(gateway.fetch(with_key_of("globex")).headers.has("RateLimit"));
  }
}

TEST(Plans, AMoveToAnotherPlanKeepsWhatWasUsedEvenWithoutALimit) {
  await_room_in_window();
  const auto on_plan = [](const std::string& plan) {
    return limited("limit: 1, per: month, plans: {pro: 6, enterprise: unlimited}",
                   "consumers: {acme: {api_keys: [acme-key], plan: " + plan + "}}");
  };
  TestGateway gateway(on_plan("enterprise"));
  ASSERT_EQ(tally(gateway, 4, with_key_of("acme")).at("200 ok"), 4);
  EXPECT_EQ(usage(gateway, "acme").at("used"), 4);
  EXPECT_TRUE(usage(gateway, "acme").at("limit").is_null());
  ASSERT_TRUE(gateway.reload(on_plan("pro")).ok());
  EXPECT_EQ(tally(gateway, 4, with_key_of("acme")).at("200 ok"), 2);
}

TEST(Usage, IsReadAndResetByKey) {
  await_room_in_window();
  const TestGateway gateway(limited("limit: 1, per: month, plans: {pro: 3}"));
  tally(gateway, 5, with_key_of("acme"));
  tally(gateway, 1, with_key_of("globex"));
  const boost::json::object before = usage(gateway, "acme");
  for (const auto& [member, value] : {std::pair("limit", 3), {"used", 3}, {"remaining", 0}, {"previous", 0}})
    EXPECT_EQ(before.at(member), value) << member;
  EXPECT_THAT(before.at("resets_at").as_string().c_str(), HasSubstr("-01T00:00:00"));
  EXPECT_EQ(usage(gateway, "user:7?plan=pro").at("remaining"), 3);
  EXPECT_EQ(usage(gateway, "acne").at("listed"), false);

  EXPECT_EQ(usage(gateway, "acme", "DELETE").at("cleared"), 3);
  EXPECT_EQ(tally(gateway, 5, with_key_of("acme")).at("200 ok"), 3);
  EXPECT_EQ(usage(gateway, "globex").at("used"), 1);
}

TEST(Usage, OfACallerWithNoConsumerIsUnderItsAddress) {
  const TestGateway gateway(respond_behind("{api_key: {optional: true}}, " +
                                           limit_of("name: quota, key: consumer, limit: 2, per: 100d")) +
                            customers);
  tally(gateway, 3);
  EXPECT_EQ(usage(gateway, "127.0.0.1?by=ip", "DELETE").at("cleared"), 2);
  EXPECT_EQ(gateway.get().status, 200);
}

TEST(Usage, IsGuardedAndSaysWhatIsWrong) {
  const TestGateway gateway(respond_behind(limit_of("name: quota, limit: 1, per: 1h")));
  EXPECT_EQ(gateway.admin("GET", "/limits/other/keys/a").status, 404);
  EXPECT_EQ(gateway.admin("GET", "/limits/quota/keys/").status, 404);
  EXPECT_EQ(gateway.admin("GET", "/limits/quota/keys/not-an-address").status, 400);
  EXPECT_EQ(gateway.admin("POST", "/limits/quota/keys/10.0.0.1").headers.get("Allow"), "GET, HEAD, DELETE");
  for (const std::string method : {"GET", "DELETE"})
    EXPECT_EQ(
        gateway.admin(method, "/limits/quota/keys/10.0.0.1", "", {{"Origin", "http://evil.test"}}).status,
        403);
}

TEST(CalendarLimit, RefusesWhatDoesNotGoWithACalendar) {
  const ConfigFolder folder;
  for (const auto& [keys, error] : std::vector<std::pair<std::string, std::string>>{
           {"per: monthly", "calendar day, week, month or year"},
           {"per: 1h, timezone: UTC", "needs a per of day"},
           {"per: day, algorithm: token_bucket", "is a fixed_window"},
           {"per: day, timezone: Mars/Olympus", "time zone database"},
           {"per: day, timezone: /etc/localtime", "time zone database"},
           {"per: day, timezone: Europe", "time zone database"},
           {"per: day, plans: {pro: many}", "unlimited"}})
    EXPECT_THAT(folder.errors(limited("limit: 1, " + keys)), HasSubstr(error)) << keys;
}

class ConcurrencyLimit : public testing::TestWithParam<Version> {
 protected:
  std::string config(const std::string& keys) const {
    return proxy_behind("api_key, " + limit_of("name: quota, key: consumer, limit: 100, per: 100d") +
                            ", {concurrency_limit: {key: consumer, " + keys + "}}",
                        backend) +
           customers;
  }

  Call start(const std::string& consumer) {
    const int before = backend.count();
    Call call = gateway.client({.version = GetParam()}).start(with_key_of(consumer));
    EXPECT_TRUE(backend.await(before + 1));
    return call;
  }

  bool has_in_flight(int count) const {
    return gateway.await_metric(R"(concurrency_limit_in_flight{limit="all"})", count) == count;
  }

  Gate gate;
  Backend backend{held(gate)};
  TestGateway gateway{config("limit: 1, plans: {pro: 2}")};
};

INSTANTIATE_TEST_SUITE_P(Each, ConcurrencyLimit, testing::Values(Version::http1, Version::http2),
                         [](const auto& each) { return each.param == Version::http1 ? "http1" : "http2"; });

TEST_P(ConcurrencyLimit, HoldsEachKeyToItsOwnAndChargesNothingForARefusal) {
  std::vector<Call> calls = {start("acme"), start("acme"), start("hobbyist")};
  EXPECT_EQ(gateway.fetch(with_key_of("acme")).summary(), "429 concurrency_limited");
  EXPECT_EQ(gateway.fetch(with_key_of("hobbyist")).headers.get("Retry-After"), "1");
  EXPECT_EQ(usage(gateway, "acme").at("used"), 2);
  EXPECT_EQ(shown(gateway, "concurrency_limits/all/keys"), "2");
  gate.open();
  EXPECT_EQ(tally(calls), (Tally{{"200 ok", 3}}));
  EXPECT_TRUE(has_in_flight(0));
}

TEST_P(ConcurrencyLimit, KeepsItsCountAcrossAReloadAndFreesTheSlotOfAClientThatLeaves) {
  Call first = start("hobbyist");
  ASSERT_TRUE(gateway.reload(config("limit: 2")).ok());
  Call second = start("hobbyist");
  EXPECT_EQ(gateway.fetch(with_key_of("hobbyist")).status, 429);
  first.cancel();
  EXPECT_TRUE(has_in_flight(1));
}

TEST_P(ConcurrencyLimit, NeverRefusesAClientThatWaitsForEachReply) {
  ASSERT_TRUE(gateway.reload(proxy_behind("{concurrency_limit: {limit: 1}}", backend)).ok());
  std::array<Client, 2> clients = {gateway.client({.version = GetParam()}),
                                   gateway.client({.version = GetParam()})};
  for (const std::size_t size : {0, 10, 40'000, 1'000'000}) {
    backend.set_handler(answer(std::string(size, 'x')));
    for (std::size_t i = 0; i < 40; ++i) ASSERT_EQ(clients.at(i % 2).get().status, 200) << size;
  }
}

TEST_P(ConcurrencyLimit, HoldsTheSlotUntilTheBodyHasEnded) {
  backend.set_handler([this](Exchange& exchange) {
    if (exchange.send_head(200) && exchange.send("part") && exchange.wait(gate)) exchange.finish();
  });
  Call streaming = start("hobbyist");
  ASSERT_EQ(streaming.read(4), "part");
  EXPECT_EQ(gateway.fetch(with_key_of("hobbyist")).status, 429);
}

}  // namespace
}  // namespace tidegate::test
