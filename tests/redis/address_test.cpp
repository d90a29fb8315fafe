#include <array>
#include <iterator>
#include <sstream>

#include <poll.h>

#include "redis/fleet.hpp"
#include "support/redis_group.hpp"

namespace tidegate::test {
namespace {

/// Carries bytes both ways until either side ends.
void relay(Socket& client, std::uint16_t port) {
  Socket server = Socket::connect(port);
  const auto carry = [](Socket& from, Socket& to) {
    const std::optional<std::string> bytes = from.try_read();
    return !bytes || (!bytes->empty() && to.send(*bytes));
  };
  std::array<pollfd, 2> ends{{{client.descriptor(), POLLIN, 0}, {server.descriptor(), POLLIN, 0}}};
  while (carry(client, server) && carry(server, client)) ::poll(ends.data(), ends.size(), 100);
}

TEST(RedisBehindOneAddress, IsReachedAnewAfterAFailover) {
  const RedisServer old_master;
  const RedisServer new_master;
  std::atomic<std::uint16_t> target = old_master.port();
  const RawBackend front([&](Socket& client, int /*connection*/) { relay(client, target); });
  Fleet fleet(respond_behind(strict_limit("limit: 1000, per: 1h")) +
                  redis_block("url: \"redis://" + front.address() + "\""),
              1);
  ASSERT_EQ(fleet.flood(8), (Tally{{"200 ok", 8}}));

  target = new_master.port();
  old_master.command({"REPLICAOF", "127.0.0.1", std::to_string(new_master.port())});

  ASSERT_TRUE(eventually([&] { return !new_master.keys().empty(); }));
  ASSERT_TRUE(reaches_redis(fleet[0]));
  EXPECT_EQ(fleet.flood(8), (Tally{{"200 ok", 8}}));
}

void expect_every_key_served(const std::string& redis, FakeDns& dns) {
  const TestGateway gateway(
      respond_behind(strict_limit("limit: 1, per: 1h, key: \"header:X-User\"")) + redis_block(redis),
      {.lookup = dns.lookup()});
  ASSERT_TRUE(reaches_redis(gateway));
  for (int user = 0; user < 20; ++user)
    EXPECT_EQ(tally(gateway, 2, from_user(std::to_string(user))),
              (Tally{{"200 ok", 1}, {"429 rate_limited", 1}}));
}

TEST(RedisClusterNodes, MayAnnounceNoEndpointOrAnUnknownOne) {
  for (const std::string type : {"unknown-endpoint", "hostname"}) {
    const std::string line = "cluster-preferred-endpoint-type " + type;
    RedisCluster cluster({line, line, line});
    FakeDns dns;

    expect_every_key_served("cluster: [\"" + cluster.node(0).url() + "\"]", dns);
  }
}

TEST(RedisRights, ThatTheManualListsAreEnough) {
  const std::string manual = read_file(std::filesystem::path(TIDEGATE_SOURCE_DIR) / "docs/rate-limits.md");
  const std::size_t start = manual.find("ACL SETUSER");
  std::istringstream line(manual.substr(start, manual.find('\n', start) - start));
  const std::vector<std::string> command{std::istream_iterator<std::string>(line), {}};
  RedisCluster cluster;
  for (std::size_t i = 0; i < 3; ++i) ASSERT_FALSE(cluster.node(i).command(command).is_error);
  std::string limits = limit_of("limit: 99, per: 1h, store: redis_sync");
  for (const std::string algorithm : {"token_bucket", "sliding_log"})
    limits += ", " + strict_limit("limit: 9, per: 1h, algorithm: " + algorithm);
  Fleet fleet(
      respond_behind(limits + ", " + strict_limit("limit: 2, per: 1h")) +
          redis_block("cluster: [\"" + cluster.node(0).url() + "\"], username: tidegate, password: PASSWORD"),
      1);

  EXPECT_EQ(tally(fleet[0], 3), (Tally{{"200 ok", 2}, {"429 rate_limited", 1}}));

  EXPECT_TRUE(stays([&] { return fleet.total("redis_errors_total") == 0; }, 500ms));
}

/// A cluster that tells of its nodes by address, and whose certificates hold only names.
class RedisClusterOverTls : public testing::Test {
 protected:
  RedisClusterOverTls() { dns.set("seed.test", {"127.0.0.1"}); }

  std::string node(std::size_t index, const std::string& name, const std::string& more = "") const {
    const Identity identity = authority().issue({name});
    return yaml(
        "tls-port $1\ncluster-announce-port $1\ntls-cert-file $2\ntls-key-file $3\ntls-auth-clients no\n$4",
        ports.at(index).port(), identity.cert, identity.key, more);
  }

  std::string by_seed() const {
    return yaml("cluster: [\"rediss://seed.test:$1\"], tls: {ca: $2}", ports[0].port(), authority().ca());
  }

  std::array<ClosedPort, 3> ports{ClosedPort(), ClosedPort(), ClosedPort()};
  FakeDns dns;
};

TEST_F(RedisClusterOverTls, VerifiesANodeByItsAnnouncedNameOrTheSeeds) {
  const RedisCluster cluster(
      {node(0, "seed.test"), node(1, "b.test", "cluster-announce-hostname b.test"), node(2, "127.0.0.1")});

  expect_every_key_served(by_seed(), dns);
}

TEST_F(RedisClusterOverTls, RefusesANodeWithAnyOtherName) {
  RedisCluster cluster({node(0, "seed.test"), node(1, "other.test", "cluster-announce-hostname b.test"),
                        node(2, "seed.test")});
  const TestGateway gateway(respond_behind(strict_limit("limit: 1, per: 1h")) + redis_block(by_seed()),
                            {.lookup = dns.lookup()});

  ASSERT_TRUE(eventually(
      [&] { return !cluster.node(2).keys().empty() && gateway.metric("redis_errors_total") > 0; }));

  EXPECT_TRUE(cluster.node(1).keys().empty());
}

}  // namespace
}  // namespace tidegate::test
