#include <string>

#include "redis/fleet.hpp"
#include "support/redis_group.hpp"

namespace tidegate::test {
namespace {

class ClusteredLimit : public testing::Test {
 protected:
  std::string behind(const std::string& filters) {
    return respond_behind(filters) + redis_block("cluster: [\"" + cluster.node(0).url() + "\"]");
  }

  /// The master that holds the one key of a limit per hour. Other keys do not live as long.
  RedisServer& holder() {
    std::string longest_lived;
    long long longest = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      for (const std::string& key : cluster.node(i).keys()) {
        const long long life = cluster.node(i).command({"PTTL", key}).integer();
        if (life <= longest) continue;
        longest = life;
        longest_lived = key;
      }
    }
    return cluster.owner_of(longest_lived);
  }

  RedisCluster cluster;
};

TEST_F(ClusteredLimit, IsExactForKeysOnEveryNode) {
  const Fleet fleet(behind(strict_limit("limit: 2, per: 1h, key: \"header:X-User\"")));

  for (int user = 0; user < 40; ++user)
    EXPECT_EQ(fleet.flood(6, from_user(std::to_string(user))),
              (Tally{{"200 ok", 2}, {"429 rate_limited", 4}}));

  for (std::size_t i = 0; i < 3; ++i) EXPECT_GT(cluster.node(i).keys().size(), 1U) << i;
}

TEST_F(ClusteredLimit, HoldsBesideAnotherOnOneRoute) {
  await_room_in_window();
  Fleet fleet(behind(strict_limit("limit: 2, per: 1h, key: \"header:X-User\", algorithm: sliding_window") +
                     ", " + strict_limit("limit: 15, per: 1h, key: all, algorithm: sliding_log")),
              1);

  for (int user = 0; user < 10; ++user) {
    const int admitted = user < 7 ? 2 : user == 7 ? 1 : 0;
    EXPECT_EQ(tally(fleet[0], 4, from_user(std::to_string(user)))["429 rate_limited"], 4 - admitted) << user;
  }
  EXPECT_EQ(fleet.total("redis_errors_total"), 0);
}

TEST_F(ClusteredLimit, FollowsARedirectWithoutFailingARequest) {
  Fleet fleet(behind(strict_limit("limit: 5, per: 1h")), 1);
  ASSERT_EQ(fleet.flood(3)["200 ok"], 3);
  const RedisServer& master = holder();

  ASSERT_FALSE(cluster.add_replica(master).command({"CLUSTER", "FAILOVER", "TAKEOVER"}).is_error);
  ASSERT_TRUE(eventually([&] { return master.info("role") == "slave"; }));

  EXPECT_EQ(tally(fleet[0], 6), (Tally{{"200 ok", 2}, {"429 rate_limited", 4}}));
}

TEST_F(ClusteredLimit, FailsNothingWhileTheHeartbeatsSlotMigrates) {
  Fleet fleet(behind(strict_limit("limit: 2, per: 1h, key: \"header:X-User\"")), 1);
  RedisServer& from = cluster.node(0);
  RedisServer& to = cluster.node(1);
  const std::string heartbeat = from.keys().at(0);
  const std::string slot = std::to_string(from.command({"CLUSTER", "KEYSLOT", heartbeat}).integer());
  ASSERT_FALSE(
      to.command({"CLUSTER", "SETSLOT", slot, "IMPORTING", from.command({"CLUSTER", "MYID"}).text}).is_error);
  ASSERT_FALSE(
      from.command({"CLUSTER", "SETSLOT", slot, "MIGRATING", to.command({"CLUSTER", "MYID"}).text}).is_error);
  ASSERT_FALSE(
      from.command({"MIGRATE", "127.0.0.1", std::to_string(to.port()), heartbeat, "0", "5000"}).is_error);
  ASSERT_TRUE(eventually([&] { return !from.info("errorstat_ASK").empty(); }));

  for (int user = 0; user < 40; ++user)
    EXPECT_EQ(fleet[0].fetch(from_user(std::to_string(user))).summary(), "200 ok");
}

TEST_F(ClusteredLimit, ResumesOnTheReplicaOfADeadMaster) {
  Fleet fleet(behind(strict_limit("limit: 5, per: 1h")), 1);
  ASSERT_EQ(fleet.flood(3)["200 ok"], 3);
  RedisServer& master = holder();
  const RedisServer& replica = cluster.add_replica(master);

  master.stop();
  EXPECT_EQ(fleet[0].get().summary(), "503 limit_store_down");
  ASSERT_FALSE(replica.command({"CLUSTER", "FAILOVER", "TAKEOVER"}).is_error);

  EXPECT_EQ(admitted_until_limited(fleet[0]), 2);
}

TEST_F(ClusteredLimit, KeepsSettlingOnTheLiveNodesWhileOneIsDown) {
  // Or the others would stop serving once they miss the node.
  for (std::size_t i = 0; i < 3; ++i)
    ASSERT_FALSE(cluster.node(i).command({"CONFIG", "SET", "cluster-require-full-coverage", "no"}).is_error);
  Fleet fleet(
      behind(limit_of("store: redis_sync, on_store_error: deny, limit: 10, per: 1h, key: \"header:X-User\"")),
      1);

  cluster.node(2).stop();
  ASSERT_EQ(await_shown(fleet[0], "redis/up", "false"), "false");

  Tally seen;
  for (int user = 0; user < 60; ++user) ++seen[fleet[0].fetch(from_user(std::to_string(user))).summary()];
  EXPECT_GT(seen["200 ok"], 0);
  EXPECT_GT(seen["503 limit_store_down"], 0);
  // One key on each node is the heartbeat's.
  EXPECT_TRUE(
      eventually([&] { return cluster.node(0).keys().size() > 1 && cluster.node(1).keys().size() > 1; }));
}

TEST(ClusterUrls, MustAgreeOnTlsAndThePassword) {
  const ClosedPort node;
  for (const std::string later : {"rediss://", "redis://:other@"}) {
    const std::string urls =
        "cluster: [\"redis://" + node.address() + "\", \"" + later + node.address() + "\"]";
    EXPECT_THAT(start_error(respond_behind(strict_limit("limit: 1, per: 1h")) + redis_block(urls)),
                testing::HasSubstr("serve for every node"));
  }
}

TEST(SentinelLimit, FindsTheMasterAndResumesOnItsSuccessor) {
  SentinelSet servers;
  const ClosedPort dead_sentinel;
  Fleet fleet(respond_behind(strict_limit("limit: 5, per: 1h")) +
                  redis_block("sentinel: {master: main, addresses: [\"redis://" + dead_sentinel.address() +
                              "\", \"" + servers.sentinel.url() + "\"]}"),
              1);
  ASSERT_EQ(fleet.flood(3)["200 ok"], 3);
  await_replication(servers.master, servers.replica);

  servers.master.stop();

  // The replica is not asked, since Sentinel closes its clients' connections as it promotes it.
  const auto port_of_master = [&] {
    return servers.sentinel.command({"SENTINEL", "get-master-addr-by-name", "main"}).items.at(1).integer();
  };
  ASSERT_TRUE(eventually([&] { return port_of_master() == servers.replica.port(); }, 60s));
  EXPECT_EQ(admitted_until_limited(fleet[0]), 2);
}

TEST(SentinelLimit, AsksTheNextSentinelWhenOneNamesADeadMaster) {
  const ClosedPort former_master;
  const RedisServer master;
  const auto naming = [](int port) {
    return RedisOptions{.config = "sentinel monitor main 127.0.0.1 " + std::to_string(port) + " 2",
                        .sentinel = true};
  };
  const RedisServer stale(naming(former_master.port()));
  const RedisServer current(naming(master.port()));

  TestGateway gateway(respond_behind(strict_limit("limit: 5, per: 1h")) +
                      redis_block("sentinel: {master: main, addresses: [\"" + stale.url() + "\", \"" +
                                  current.url() + "\"]}"));

  EXPECT_EQ(admitted_until_limited(gateway), 5);
}

}  // namespace
}  // namespace tidegate::test
