#pragma once

#include <vector>

#include "tidegate/http/server.hpp"

namespace tidegate::server {

// Which clients' connections are closed when memory is short. It does no I/O.

struct ShedCandidate {
  /// The highest goes first.
  std::uint64_t score;
  std::uint64_t bytes;
};

/// Nothing for a small request that only waits for its reply, unless memory is about to run out.
std::optional<ShedCandidate> shed_candidate(const http::Footprint& footprint, Time now, bool is_critical);

/// How many bytes each worker is to free, so that those with the highest scores of all go. It stops once
/// `excess` is freed, or only `spared` bytes are left.
std::vector<std::uint64_t> shares_of_shedding(const std::vector<std::vector<ShedCandidate>>& by_worker,
                                              std::uint64_t excess, std::uint64_t spared);

}  // namespace tidegate::server
