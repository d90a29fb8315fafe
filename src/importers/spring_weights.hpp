#pragma once

#include <span>
#include <vector>

#include "model.hpp"

namespace tidegate::importers {

/// What one of Spring's route definitions has become: a route for each of its patterns.
struct SpringRoutes {
  std::vector<Route> routes;
  /// Empty without a Weight predicate.
  std::string weight_group = {};
  std::int64_t weight = 0;
};

/// Makes one split of each group of weighted definitions.
void join_weighted(std::span<SpringRoutes> definitions);

}  // namespace tidegate::importers
