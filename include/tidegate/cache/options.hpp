#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tidegate/base/time.hpp"
#include "tidegate/config/fields.hpp"
#include "tidegate/http/key.hpp"

namespace tidegate::cache {

/// The top-level `cache`.
struct StoreOptions {
  void describe(config::Fields& fields);

  std::uint64_t max_size = 256 * 1024 * 1024;
};

/// What stands in for the directives that a reply lacks. It applies when a stored reply is used, so a reload
/// reaches those too.
struct Defaults {
  std::optional<Duration> ttl;
  bool is_heuristic = false;
  Duration stale_while_revalidate{};
  Duration stale_if_error{};
};

/// A `cache` filter's.
struct RouteOptions {
  void describe(config::Fields& fields);

  Defaults defaults;
  http::Key key{{}};
  std::vector<std::string> ignored_parameters;
  std::uint64_t max_object = 8 * 1024 * 1024;
  bool collapses = true;
};

}  // namespace tidegate::cache
