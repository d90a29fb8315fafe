#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tidegate {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

inline constexpr Time never = Time::max();

/// Microseconds since the Unix epoch, or a span of them.
using Micros = std::int64_t;

inline double to_seconds(Duration span) {
  return std::chrono::duration<double>(span).count();
}
inline Micros to_micros(Duration span) {
  return std::chrono::duration_cast<std::chrono::microseconds>(span).count();
}
inline Micros wall_clock() {
  return to_micros(std::chrono::system_clock::now().time_since_epoch());
}
/// What turns a reading of the steady clock into one of the wall clock, as of now.
inline Micros wall_clock_offset() {
  return wall_clock() - to_micros(Clock::now().time_since_epoch());
}
inline std::int64_t seconds_rounded_up(Micros span) {
  return (span + 999'999) / 1'000'000;
}

/// As a config would spell it: "1m30s".
std::string format_duration(Duration span);

/// RFC 3339 in UTC with microseconds. The view lasts until this thread's next call.
std::string_view format_timestamp(Micros time);

/// RFC 3339, with any offset, and also with a space for the T.
std::optional<Micros> parse_timestamp(std::string_view text);

/// The present second as HTTP's Date header spells it. The view lasts until this thread's next call.
std::string_view http_date();

/// Any of the three forms of RFC 9110, in any letter case.
std::optional<Micros> parse_http_date(std::string_view text);

}  // namespace tidegate
