#include <thread>

#include <boost/json/parse.hpp>
#include <gmock/gmock.h>

#include "redis/fleet.hpp"
#include "support/raw_backend.hpp"

namespace tidegate::test {
namespace {

/// Passes commands on to Redis, and can lose the replies to those that concern a limit.
class LossyLink {
 public:
  explicit LossyLink(const RedisServer& server) : port_(server.port()) {}

  std::string address() const { return relay_.address(); }

  std::atomic<bool> loses_replies = false;
  std::atomic<int> lost = 0;

 private:
  void relay(Socket& gateway) {
    Socket redis = Socket::connect(port_);
    std::atomic<bool> is_doomed = false;
    const std::jthread replies([&] {
      for (std::string bytes; !(bytes = redis.read_some()).empty();) {
        if (is_doomed && !bytes.starts_with("-NOSCRIPT")) {
          ++lost;
          break;
        }
        gateway.send(bytes);
      }
      gateway.interrupt();
    });
    for (std::string bytes; !(bytes = gateway.read_some()).empty(); redis.send(bytes)) {
      if (loses_replies && bytes.find(":quota:") != std::string::npos) is_doomed = true;
    }
    redis.interrupt();
  }

  std::uint16_t port_;
  RawBackend relay_{[this](Socket& socket, int) {
    socket.set_timeout(1h);
    relay(socket);
  }};
};

class Quota : public testing::TestWithParam<std::string> {
 protected:
  Quota() { await_room_in_window(1h, 60s); }

  static std::string config(const std::string& address, const std::string& timeout = "1s") {
    return respond_behind(limit_of("name: quota, key: 'header:X-User', limit: 20, " + GetParam())) +
           redis_block("url: 'redis://" + address + "'", timeout);
  }

  /// -1 if the gateway cannot tell.
  static std::int64_t used(const TestGateway& gateway, const std::string& user,
                           const std::string& method = "GET") {
    const Reply reply = gateway.admin(method, "/limits/quota/keys/" + user);
    return reply.status == 200 ? boost::json::parse(reply.body).at("used").as_int64() : -1;
  }

  static bool comes_to(const TestGateway& gateway, const std::string& user, int count) {
    return eventually([&] { return used(gateway, user) == count; }) &&
           stays([&] { return used(gateway, user) == count; });
  }

  static int admitted(const TestGateway& gateway, const std::string& user, int count) {
    return tally(gateway, count, from_user(user))["200 ok"];
  }

  RedisServer server;
};

INSTANTIATE_TEST_SUITE_P(Each, Quota,
                         testing::Values("store: redis, per: month, timezone: Europe/Berlin",
                                         "store: redis_sync, per: month", "store: redis, per: 30d",
                                         "store: redis_sync, per: 30d",
                                         "store: redis, per: 30d, algorithm: sliding_log",
                                         "store: redis, per: 30d, algorithm: sliding_window"),
                         [](const auto& each) { return std::to_string(each.index); });

TEST_P(Quota, StaysSpentWhileRedisIsPausedAndThenHasWhatWasAdmitted) {
  Fleet fleet(config(server.address()), 1);
  ASSERT_EQ(admitted(fleet[0], "spent", 25), 20);
  ASSERT_EQ(admitted(fleet[0], "half", 10), 10);
  ASSERT_TRUE(comes_to(fleet[0], "half", 10));

  server.freeze();
  // These reach Redis, which runs them once it goes on.
  std::vector<Call> caught = start_calls(fleet[0], 4, from_user("half"));
  EXPECT_EQ(admitted(fleet[0], "spent", 5), 0);
  EXPECT_EQ(tally(caught), (Tally{{"200 ok", 4}}));
  ASSERT_EQ(await_shown(fleet[0], "redis/up", "false"), "false");
  EXPECT_EQ(admitted(fleet[0], "spent", 5), 0);
  EXPECT_EQ(admitted(fleet[0], "half", 10), 6);
  EXPECT_EQ(admitted(fleet[0], "new", 3), 3);
  EXPECT_EQ(fleet[0].admin("GET", "/limits/quota/keys/new").status, 503);
  ASSERT_TRUE(fleet[0].reload(config(server.address(), "5s")).ok());

  server.resume();
  // Another gateway reads, since a reading books what its own gateway owes.
  const TestGateway other(config(server.address(), "5s"));
  EXPECT_TRUE(comes_to(other, "spent", 20));
  EXPECT_TRUE(comes_to(other, "half", 20));
  EXPECT_TRUE(comes_to(other, "new", 3));
  EXPECT_EQ(admitted(fleet[0], "half", 3), 0);
  EXPECT_EQ(fleet[0].await_metric(R"(rate_limit_unbooked_keys{limit="quota"})", 0), 0);
}

TEST_P(Quota, CountsOnceThoughRepliesAreLost) {
  LossyLink link(server);
  Fleet fleet(config(link.address(), "5s"), 1);
  ASSERT_EQ(admitted(fleet[0], "acme", 2), 2);
  ASSERT_TRUE(comes_to(fleet[0], "acme", 2));
  link.loses_replies = true;
  ASSERT_EQ(admitted(fleet[0], "acme", 5), 5);
  ASSERT_TRUE(eventually([&] { return link.lost >= 3; }));
  link.loses_replies = false;
  EXPECT_TRUE(comes_to(fleet[0], "acme", 7));
}

TEST_P(Quota, IsResetForEveryGateway) {
  Fleet fleet(config(server.address(), "5s"), 2);
  ASSERT_TRUE(eventually([&] { return admitted(fleet[0], "acme", 5) == 0 && used(fleet[0], "acme") >= 20; }));
  EXPECT_EQ(used(fleet[1], "acme", "DELETE"), 0);
  EXPECT_TRUE(eventually([&] { return admitted(fleet[0], "acme", 1) == 1; }));
  EXPECT_TRUE(comes_to(fleet[1], "acme", 1));
}

TEST_P(Quota, OutlastsANewPassword) {
  Fleet fleet(config(server.address(), "5s"), 1);
  ASSERT_EQ(admitted(fleet[0], "acme", 15), 15);
  ASSERT_TRUE(comes_to(fleet[0], "acme", 15));
  server.freeze();
  ASSERT_TRUE(fleet[0].reload(config("default:other@" + server.address(), "50ms")).ok());
  EXPECT_EQ(admitted(fleet[0], "acme", 10), 5);
  server.resume();
  ASSERT_TRUE(fleet[0].reload(config(server.address(), "5s")).ok());
  EXPECT_TRUE(comes_to(fleet[0], "acme", 20));
}

class SyncedQuota : public testing::Test {
 protected:
  std::string config(const std::string& more = "") const {
    return respond_behind(limit_of("name: quota, key: all, limit: 100, per: 300d, store: redis_sync") +
                          more) +
           redis_block(url_of(server) + ", sync_interval: 1m");
  }

  static std::string usage(const TestGateway& gateway) {
    return gateway.admin("GET", "/limits/quota/keys/all").body;
  }

  RedisServer server;
};

TEST_F(SyncedQuota, IsBookedAtTheEndOfADrain) {
  Fleet fleet(config(), 2);
  ASSERT_EQ(tally(fleet[0], 7).at("200 ok"), 7);
  ASSERT_TRUE(fleet[0].drain().wait());
  EXPECT_THAT(usage(fleet[1]), testing::HasSubstr(R"("used":7,)"));
}

TEST_F(SyncedQuota, GetsARefundOfWhatItHasReported) {
  Gate gate;
  const Backend auth(held(gate));
  Fleet fleet(config(", {forward_auth: auth}, " + limit_of("key: all, limit: 1, per: 300d")) +
                  yaml("upstreams: {auth: {endpoints: ['$1']}}", auth),
              1);
  std::vector<Call> calls = fleet.start(3);
  ASSERT_TRUE(auth.await(3));
  ASSERT_THAT(usage(fleet[0]), testing::HasSubstr(R"("used":3,)"));
  gate.open();
  ASSERT_EQ(tally(calls).at("200 ok"), 1);
  EXPECT_THAT(usage(fleet[0]), testing::HasSubstr(R"("used":1,)"));
}

TEST(QuotaAtMaxKeys, BooksEveryKeyThatItStillHas) {
  RedisServer server;
  Fleet fleet(respond_behind(limit_of(
                  "name: quota, key: 'header:X-User', limit: 9, per: 300d, store: redis, max_keys: 1")) +
                  redis_block(url_of(server)),
              1);
  server.stop();
  for (const std::string user : {"a", "b", "c"}) ASSERT_EQ(fleet[0].fetch(from_user(user)).status, 200);
  server.start();
  EXPECT_TRUE(eventually([&] { return server.keys("*:quota:*").size() == 1; }, 2 * patience));
}

TEST(QuotaInAFleet, SharesWhatWasLeft) {
  RedisServer server;
  Fleet fleet(respond_behind(limit_of("limit: 20, per: 30d, store: redis")) + redis_block(url_of(server)), 2);
  ASSERT_EQ(tally(fleet[1], 12).at("200 ok"), 12);
  server.stop();
  EXPECT_EQ(tally(fleet[1], 12).at("200 ok"), 4);
}

TEST(CalendarInRedis, HasAKeyForEachZoneThatOutlastsTheNextWindow) {
  const RedisServer server;
  for (const std::string zone : {"UTC", "Asia/Tokyo"}) {
    Fleet fleet(respond_behind(strict_limit("name: quota, limit: 1, per: month, timezone: " + zone)) +
                    redis_block(url_of(server)),
                1);
    EXPECT_EQ(fleet[0].get().status, 200) << zone;
  }
  const std::vector<std::string> keys = server.keys("*:quota:*");
  ASSERT_EQ(keys.size(), 2U);
  EXPECT_GT(server.command({"TTL", keys[0]}).integer(), 31 * 86'400);
}

}  // namespace
}  // namespace tidegate::test
