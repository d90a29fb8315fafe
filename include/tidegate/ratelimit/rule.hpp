#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tidegate/base/time.hpp"
#include "tidegate/ratelimit/calendar.hpp"

namespace tidegate::ratelimit {

enum class Algorithm : std::uint8_t { token_bucket, leaky_bucket, fixed_window, sliding_log, sliding_window };
inline constexpr std::array<std::string_view, 5> algorithm_names = {
    "token_bucket", "leaky_bucket", "fixed_window", "sliding_log", "sliding_window"};

/// These bounds keep every number exact in the doubles of Redis's Lua.
inline constexpr std::int64_t max_limit = 1'000'000'000;
inline constexpr Micros longest_wait = 1'000'000'000'000'000;
/// In place of a limit. A fixed window still counts under it.
inline constexpr std::int64_t unlimited = 1'000'000'000'000'000;

/// One key's allowance.
struct Rule {
  bool is_bucket() const {
    return algorithm == Algorithm::token_bucket || algorithm == Algorithm::leaky_bucket;
  }
  /// The most that can be taken at one moment.
  std::int64_t capacity() const { return is_bucket() ? burst : limit; }
  Micros window_start(Micros now) const {
    return calendar != nullptr ? calendar->window_at(now).start : now - now % per;
  }
  Micros window_end(Micros start) const {
    return calendar != nullptr ? calendar->window_at(start).end : start + per;
  }
  Micros window_before(Micros start) const {
    return calendar != nullptr ? window_start(start - 1) : start - per;
  }
  /// Whether a key keeps the count of the window before.
  bool keeps_previous() const { return algorithm == Algorithm::sliding_window || calendar != nullptr; }
  /// The same with another limit, and the burst in proportion.
  Rule scaled_to(std::int64_t new_limit) const;
  /// One gateway's part of it, which still admits a request of this cost.
  Rule share(std::int64_t gateways, std::int64_t cost) const;

  Algorithm algorithm = Algorithm::token_bucket;
  Micros per = 0;
  std::int64_t limit = 0;
  std::int64_t burst = 0;
  /// Set for a fixed window that follows it. `per` is then only the usual length.
  const Calendar* calendar = nullptr;
};

struct Decision {
  bool operator==(const Decision&) const = default;

  bool allowed = false;
  std::int64_t remaining = 0;
  /// Until the allowance is renewed or, for a refusal, until the request would pass.
  Micros reset = 0;
  /// How long a leaky bucket delays the request.
  Micros delay = 0;
  /// The time that the charge is recorded under, which a refund names.
  Micros at = 0;
};

/// How a key stands, for people.
struct Reading {
  std::int64_t used = 0;
  /// What the window before used.
  std::int64_t previous = 0;
  /// When the allowance is renewed.
  Micros resets_at = 0;
};

}  // namespace tidegate::ratelimit
