#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tidegate/ratelimit/lease.hpp"

namespace tidegate::ratelimit {

/// The Lua scripts that decide in Redis, with their arguments and replies. Each takes one key.
namespace scripts {

using Numbers = std::vector<std::int64_t>;

/// The lines that set `now` from Redis's clock.
std::string_view redis_clock();

/// Takes from the allowance, or gives back.
std::string decide(Algorithm algorithm, std::string_view clock = redis_clock());
Numbers take_arguments(const Rule& rule, std::int64_t cost);
Numbers refund_arguments(const Rule& rule, std::int64_t cost, Micros charged_at);
inline constexpr std::size_t decision_size = 5;
Decision decision_of(const Numbers& reply);

/// Records what a gateway has spent, and leases it more.
std::string settle(std::string_view clock = redis_clock());
Numbers settle_arguments(const Rule& rule, const Lease::Report& report, std::int64_t gateway, Micros term);
inline constexpr std::size_t grant_size = 6;
Lease::Grant grant_of(const Numbers& reply);

}  // namespace scripts

}  // namespace tidegate::ratelimit
