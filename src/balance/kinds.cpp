#include <array>
#include <span>

#include "tidegate/balance/balancer.hpp"

namespace tidegate::balance {

using Maker = std::unique_ptr<Balancer>(std::vector<Weighted>, const HashOptions&);
Maker make_round_robin, make_random, make_hash, make_ring, make_maglev, make_least_requests,
    make_least_latency;

std::span<const Kind> kinds() {
  static constexpr auto table = std::to_array<Kind>({
      {.name = "round_robin", .make = make_round_robin},
      {.name = "random", .make = make_random},
      {.name = "hash", .make = make_hash, .hashes = true},
      {.name = "consistent_hash", .make = make_ring, .hashes = true},
      {.name = "maglev", .make = make_maglev, .hashes = true},
      {.name = "least_requests", .make = make_least_requests, .watches_load = true},
      {.name = "least_latency", .make = make_least_latency, .watches_load = true},
  });
  return table;
}

}  // namespace tidegate::balance
