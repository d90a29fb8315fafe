#pragma once

#include <memory>
#include <optional>

#include "tidegate/resilience/breaker.hpp"
#include "tidegate/resilience/bulkhead.hpp"

namespace tidegate::upstream {

/// A route's own `breaker` and `bulkhead`.
struct RouteGuardOptions {
  void describe(config::Fields& fields);

  /// The inner one is empty for "off".
  std::optional<std::optional<resilience::BreakerOptions>> breaker;
  std::optional<resilience::BulkheadOptions> bulkhead;
};

/// Those as one config has them. The breaker and the bulkhead last across reloads, by the route's name.
struct RouteGuards {
  /// Null unless the route has one, which stands in for its upstream's.
  std::shared_ptr<resilience::Breaker> breaker;
  std::optional<resilience::BreakerOptions> breaker_options;
  /// Null unless the route has one, which is taken before its upstream's.
  std::shared_ptr<resilience::Bulkhead> bulkhead;
  std::optional<resilience::BulkheadOptions> bulkhead_options;
};

/// Logs a breaker's changes. `owner` is as in "route report".
resilience::Breaker::Observer breaker_logger(std::string owner);

}  // namespace tidegate::upstream
