#include "support/redis_group.hpp"

#include <functional>
#include <stdexcept>

#include <fmt/format.h>

namespace tidegate::test {
namespace {

constexpr const char* prompt_sync = "repl-diskless-sync-delay 0\n";

void await_that(const std::string& what, const std::function<bool()>& condition) {
  if (!eventually(condition)) throw std::runtime_error("Redis never got to where " + what);
}

bool mentions(const RedisReply& reply, const std::string& text) {
  return reply.text.find(text) != std::string::npos;
}

RedisOptions options_with(const std::string& lines, bool sentinel = false) {
  return {.config = lines, .sentinel = sentinel};
}

/// A Sentinel asks for the replicas at its start, and then only every ten seconds.
RedisOptions sentinel_over(const RedisServer& master, const RedisServer& replica) {
  await_replication(master, replica);
  return options_with(fmt::format("sentinel monitor main 127.0.0.1 {} 1\n"
                                  "sentinel down-after-milliseconds main 2000\n"
                                  "sentinel failover-timeout main 5000",
                                  master.port()),
                      true);
}

}  // namespace

void await_replication(const RedisServer& master, const RedisServer& replica) {
  await_that("the replica is linked", [&] { return replica.info("master_link_status") == "up"; });
  const long long offset = std::stoll(master.info("master_repl_offset"));
  await_that("the replica has caught up",
             [&] { return std::stoll(replica.info("master_repl_offset")) >= offset; });
}

RedisCluster::RedisCluster(const std::array<std::string, 3>& configs) {
  constexpr int slots = 16384;
  for (int i = 0; i < 3; ++i) {
    add_node(configs.at(i))
        .command({"CLUSTER", "ADDSLOTSRANGE", std::to_string(slots * i / 3),
                  std::to_string(slots * (i + 1) / 3 - 1)});
  }
  await_agreement();
}

RedisServer& RedisCluster::owner_of(const std::string& key) {
  for (RedisServer& each : nodes_) {
    if (!each.command({"EXISTS", key}).is_error) return each;
  }
  throw std::runtime_error("no node serves " + key);
}

RedisServer& RedisCluster::add_replica(const RedisServer& master) {
  RedisServer& replica = add_node();
  await_agreement();
  const std::string id = master.command({"CLUSTER", "MYID"}).text;
  await_that("the replica knows its master", [&] {
    return !replica.command({"CLUSTER", "REPLICATE", id}).is_error;
  });
  await_replication(master, replica);
  return replica;
}

RedisServer& RedisCluster::add_node(const std::string& config) {
  // The default, 10,000 above the client port, may be taken or out of range.
  const auto bus_port = bus_ports_.emplace_back().port();
  RedisServer& added = nodes_.emplace_back(
      options_with(fmt::format("{}cluster-enabled yes\ncluster-port {}\n{}", prompt_sync, bus_port, config)));
  added.command({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(nodes_.size())});
  for (std::size_t i = 0; i + 1 < nodes_.size(); ++i) {
    added.command({"CLUSTER", "MEET", "127.0.0.1", std::to_string(nodes_[i].port()),
                   std::to_string(bus_ports_[i].port())});
  }
  return added;
}

void RedisCluster::await_agreement() const {
  for (const RedisServer& each : nodes_) {
    await_that("the cluster is whole", [&] {
      const RedisReply state = each.command({"CLUSTER", "INFO"});
      return mentions(state, "cluster_state:ok") &&
             mentions(state, fmt::format("cluster_known_nodes:{}\r", nodes_.size()));
    });
  }
}

SentinelSet::SentinelSet()
    : master(options_with(prompt_sync)),
      replica(options_with(fmt::format("replicaof 127.0.0.1 {}", master.port()))),
      sentinel(sentinel_over(master, replica)) {
  await_that("the Sentinel knows the replica", [&] {
    return sentinel.command({"SENTINEL", "REPLICAS", "main"}).items.size() == 1;
  });
}

}  // namespace tidegate::test
