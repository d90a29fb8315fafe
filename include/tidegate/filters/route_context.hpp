#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "tidegate/filters/entry.hpp"
#include "tidegate/http/exchange.hpp"

namespace tidegate::filters {

/// What a filter can learn of one route that runs it.
struct RouteContext {
  Context& context;
  std::string_view name;
  /// The route's other filters, in their order.
  std::span<const Entry* const> earlier;
  std::span<const Entry* const> later;
  /// A hash of its name and its rewrite.
  std::function<std::uint64_t()> identity;
  /// Gives a function which settles where a request goes, and gives a number that stands for that upstream.
  /// The number lasts across reloads for as long as the upstream is the same service.
  std::function<std::function<std::uint64_t(http::Exchange&)>()> upstream_identity;
  /// Has the route keep each request's headers as they were before any filter.
  std::function<void()> keep_arrival_headers;
};

}  // namespace tidegate::filters
