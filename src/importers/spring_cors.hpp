#pragma once

#include "filter_list.hpp"
#include "patterns.hpp"
#include "value.hpp"

namespace tidegate::importers {

/// Adds the rule of a route's metadata, or else the first of `globalcors` that covers its path.
void add_spring_cors(const Value& own, const Value& global_rules, const PathCondition& path,
                     FilterList& filters, Notes& notes);

}  // namespace tidegate::importers
