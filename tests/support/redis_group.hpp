#pragma once

#include <array>
#include <deque>
#include <string>

#include "support/redis_server.hpp"

// Everything here throws std::runtime_error if the servers do not get to the state that is asked for.

namespace tidegate::test {

/// Waits until `replica` has all that `master` holds now.
void await_replication(const RedisServer& master, const RedisServer& replica);

/// Three masters that share the slots.
class RedisCluster {
 public:
  /// Each node may have further lines in its config.
  explicit RedisCluster(const std::array<std::string, 3>& configs = {});

  RedisServer& node(std::size_t index) { return nodes_.at(index); }
  /// The master that serves this key.
  RedisServer& owner_of(const std::string& key);
  /// Adds a node, and returns once it has the master's data.
  RedisServer& add_replica(const RedisServer& master);

 private:
  RedisServer& add_node(const std::string& config = "");
  void await_agreement() const;

  std::deque<ClosedPort> bus_ports_;
  std::deque<RedisServer> nodes_;
};

/// A master named "main", its replica, and a Sentinel that promotes the replica when the master dies.
struct SentinelSet {
  SentinelSet();

  RedisServer master;
  RedisServer replica;
  RedisServer sentinel;
};

}  // namespace tidegate::test
