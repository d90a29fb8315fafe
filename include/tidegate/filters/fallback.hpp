#pragma once

#include "tidegate/filters/filter.hpp"
#include "tidegate/resilience/statuses.hpp"
#include "tidegate/routing/rewrite.hpp"

namespace tidegate::filters {

struct FallbackOptions {
  void describe(config::Fields& fields);

  std::string upstream;
  std::optional<routing::FixedReply> respond;
  resilience::Statuses statuses;
};

/// A route's `fallback`, which comes after its filters.
std::shared_ptr<Filter> make_fallback(const FallbackOptions& options);

}  // namespace tidegate::filters
