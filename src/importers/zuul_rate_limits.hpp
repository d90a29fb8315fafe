#pragma once

#include <string>

#include "spring_boot.hpp"

namespace tidegate::importers {

/// Adds what spring-cloud-zuul-ratelimit does on a route.
void add_zuul_rate_limits(SpringBoot& boot, const std::string& route, Model& model, FilterList& filters,
                          Notes& notes);

}  // namespace tidegate::importers
