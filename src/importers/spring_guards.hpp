#pragma once

#include <cstdint>

#include "model.hpp"

namespace tidegate::importers {

/// The first figure in the rank of one of Zuul's ignored patterns, which come before all routes.
inline constexpr std::int64_t ignored_rank = INT64_MIN + 1;

/// Spring and Zuul take more spellings of a request for the same than our router does. This keeps those from
/// leading round a route that is closed, or that refuses, to one that forwards.
void guard_refusing_routes(Model& model);

}  // namespace tidegate::importers
