#pragma once

#include <span>

#include "tidegate/ratelimit/limits.hpp"

namespace tidegate::ratelimit {

/// Tells a client of the limits that its request met.
void add_limit_headers(http::Headers& headers, std::span<const Limit::Charge* const> charges);

}  // namespace tidegate::ratelimit
