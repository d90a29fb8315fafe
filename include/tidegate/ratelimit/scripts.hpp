#pragma once

#include <string>
#include <vector>

#include "tidegate/ratelimit/lease.hpp"

namespace tidegate::ratelimit {

/// What a gateway owes Redis for one key after an outage.
struct Booking {
  /// What it admitted on its own.
  Usage admitted;
  /// The epoch in which calls went unanswered, or 0, and what the answered ones of that epoch charged.
  std::int64_t doubted_epoch = 0;
  std::int64_t confirmed = 0;
};

/// The Lua scripts that decide in Redis, with their arguments and replies. Each takes one key.
namespace scripts {

using Numbers = std::vector<std::int64_t>;

/// Who calls a script, and when.
struct Call {
  /// Roughly, to choose the windows of a calendar.
  Micros now = 0;
  std::int64_t gateway = 0;
  /// From `next_epoch`, or 0 for a call that needs no receipt.
  std::int64_t epoch = 0;
};

/// It rises within the process.
std::int64_t next_epoch();
/// Under a minute, a call that is counted twice or not at all is forgotten too soon to be worth a receipt.
inline bool needs_receipts(const Rule& rule) {
  return rule.per >= 60'000'000;
}

/// The lines that set `now` from Redis's clock.
std::string_view redis_clock();

/// Takes from the allowance, or gives back.
std::string decide(Algorithm algorithm, std::string_view clock = redis_clock());
Numbers take_arguments(const Rule& rule, std::int64_t cost, const Call& call = {});
Numbers refund_arguments(const Rule& rule, std::int64_t cost, Micros charged_at, const Call& call = {});
inline constexpr std::size_t decision_size = 6;
Decision decision_of(const Numbers& reply);
inline Micros time_of_decision(const Numbers& reply) {
  return reply.at(5);
}

/// Records what a gateway has spent, and leases it more.
std::string settle(std::string_view clock = redis_clock());
Numbers settle_arguments(const Rule& rule, const Lease::Report& report, const Call& call, Micros term);
inline constexpr std::size_t grant_size = 6;
Lease::Grant grant_of(const Numbers& reply);

std::string book(Algorithm algorithm, std::string_view clock = redis_clock());
Numbers book_arguments(const Rule& rule, const Booking& booking, const Call& call);

/// Tells how a key stands, and may then reset it.
std::string read(Algorithm algorithm, std::string_view clock = redis_clock());
Numbers read_arguments(const Rule& rule, bool resets, const Call& call);
inline constexpr std::size_t reading_size = 3;
Reading reading_of(const Numbers& reply);

}  // namespace scripts

}  // namespace tidegate::ratelimit
