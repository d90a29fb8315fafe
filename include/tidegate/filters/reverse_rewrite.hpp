#pragma once

#include "tidegate/filters/filter.hpp"
#include "tidegate/routing/rewrite.hpp"

namespace tidegate::filters {

/// A route's `rewrite.reverse`, which comes after its filters. The options outlive it. `endpoints` are as the
/// config writes them.
std::shared_ptr<Filter> make_reverse_rewrite(const routing::Match& match, const routing::Rewrite& rewrite,
                                             std::vector<std::string> endpoints);

}  // namespace tidegate::filters
