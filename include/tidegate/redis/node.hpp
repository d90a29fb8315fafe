#pragma once

#include <atomic>

#include "tidegate/redis/options.hpp"

namespace tidegate::redis {

/// One server at one address. For any thread.
struct Node {
  Node(Url server, const net::Ip& ip, const Options& options, std::string announced = {});

  const Url url;
  const net::Ip ip;
  /// The host name that a cluster gives for it, beside its address.
  const std::string announced_name;
  /// Null for plain text.
  std::shared_ptr<net::TlsClient> tls;
  enum class State { untried, up, down };
  std::atomic<State> state = State::untried;
  /// How many topologies in force list it.
  std::atomic<int> topologies = 0;

  /// Rises when a connection turns out to lead to a former master, so that the others are replaced too.
  std::atomic<std::uint64_t> epoch = 0;
};

inline constexpr std::size_t slot_count = 16384;

/// The slot of a cluster that holds the key.
std::size_t slot_of(std::string_view key);

/// Which server holds which keys.
struct Topology {
  const std::shared_ptr<Node>& node_for(std::string_view key) const {
    return nodes[slots.empty() ? 0 : slots[slot_of(key)]];
  }

  std::vector<std::shared_ptr<Node>> nodes;
  /// A position in `nodes` for each slot of a cluster.
  std::vector<std::uint16_t> slots;
};

}  // namespace tidegate::redis
