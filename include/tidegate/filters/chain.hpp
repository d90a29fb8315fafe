#pragma once

#include "tidegate/filters/entry.hpp"

namespace tidegate::filters {

/// The top-level `filters` and `filters_after`, spliced.
struct SharedFilters {
  std::vector<Entry> before;
  std::vector<Entry> after;
};

/// One route's filters, with the shared ones around them. It points into the lists.
struct Chain {
  Chain(const SharedFilters& shared, const std::vector<Entry>& own, std::span<const std::string> skipped);

  /// In the order in which they run.
  std::vector<const Entry*> entries;
  /// The shared ones that the route skips or replaces.
  std::vector<const Entry*> left_out;
  /// Those that a route may run only once, and that would have dropped an earlier one unnoticed.
  std::vector<const Entry*> repeated;
};

}  // namespace tidegate::filters
