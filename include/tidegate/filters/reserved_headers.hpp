#pragma once

#include "tidegate/filters/chain.hpp"

namespace tidegate::filters {

/// Drops a client's copies of the headers that are reserved by the filters which a route leaves out. Null if
/// there are none.
std::shared_ptr<Filter> make_reserved_headers(const Chain& chain);

}  // namespace tidegate::filters
