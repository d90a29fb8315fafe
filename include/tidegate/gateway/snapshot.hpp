#pragma once

#include "tidegate/filters/limits.hpp"
#include "tidegate/gateway/options.hpp"
#include "tidegate/gateway/route.hpp"
#include "tidegate/routing/router.hpp"

namespace tidegate::gateway {

/// One loaded config, ready to serve. It never changes, and making it touches nothing that is live.
struct Snapshot {
  /// Checks the request's target, and notes it in the facts. Nothing if it has answered the request instead.
  static std::optional<routing::Router::Address> address_of(http::Exchange& exchange);
  /// The position in `routes`. Nothing if it has answered the request instead.
  std::optional<std::size_t> find_route(http::Exchange& exchange) const;

  /// Lets a page read why its request was refused before any route's filters ran.
  void apply_cors(http::Exchange& exchange, const Route* route) const;

  Options options;
  filters::StateStore state;
  std::map<std::string, std::shared_ptr<upstream::Upstream>> upstreams;
  std::map<std::string, std::shared_ptr<const filters::Limit>> limits;
  std::shared_ptr<redis::Client> redis;
  std::shared_ptr<redis::Membership> redis_membership;
  std::vector<std::shared_ptr<const Route>> routes;
  std::unique_ptr<routing::Router> router;
  /// For requests that found no route.
  std::shared_ptr<RouteStats> unrouted;
  /// The top-level one. Null if there is none.
  std::shared_ptr<const filters::Filter> cors;
  /// Text that the admin pages hide, and query parameters that the access log does.
  TextSet secrets;
  std::vector<std::string> secret_parameters;
};

struct Loaded {
  /// Null if there are errors.
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
  std::vector<std::filesystem::path> files;
};

/// Reads a config. State that it shares by name with `previous`, which may be null, is the same state.
Loaded load(const std::filesystem::path& file, const Snapshot* previous = nullptr);

}  // namespace tidegate::gateway
