#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "tidegate/metrics/cells.hpp"

namespace tidegate::cache {

class Store;

/// What a cache did with a request.
enum class Result : std::uint8_t { hit, miss, stale, revalidated, collapsed, bypass };
inline constexpr auto result_names =
    std::to_array<std::string_view>({"hit", "miss", "stale", "revalidated", "collapsed", "bypass"});

/// Of one route. They last across reloads, by its name.
struct RouteStats {
  metrics::Counters<result_names.size()> results;
  /// Calls that failed where no client saw it, since there was a stale reply.
  metrics::Counter hidden_failures;
};

/// What the cache filters of one config share.
struct Environment {
  std::shared_ptr<Store> store;
  /// By route.
  std::map<std::string, std::shared_ptr<RouteStats>> routes;
};

}  // namespace tidegate::cache
