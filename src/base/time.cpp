#include "tidegate/base/time.hpp"

#include <array>
#include <cmath>
#include <ctime>

#include <fmt/format.h>

#include "tidegate/base/text.hpp"

namespace tidegate {

namespace {

/// Formats a second once, however often it is asked for.
struct SecondText {
  void update(std::time_t to, const char* format) {
    if (to == second) return;
    second = to;
    std::tm parts{};
    gmtime_r(&second, &parts);
    size = std::strftime(text.data(), text.size(), format, &parts);
  }

  std::time_t second = -1;
  std::size_t size = 0;
  std::array<char, 48> text{};
};

}  // namespace

std::string format_duration(Duration span) {
  static constexpr std::pair<Duration, std::string_view> units[] = {
      {24h, "d"}, {1h, "h"}, {1min, "m"}, {1s, "s"}};
  std::string text;
  for (const auto& [unit, name] : units) {
    if (span >= unit) text += fmt::format("{}{}", span / unit, name);
    span %= unit;
  }
  if (span > 0s) text += fmt::format("{}ms", static_cast<double>(to_micros(span)) / 1000);
  return text.empty() ? "0s" : text;
}

std::string_view format_timestamp(Micros time) {
  thread_local SecondText cached;
  cached.update(time / 1'000'000, "%Y-%m-%dT%H:%M:%S.000000Z");
  for (std::size_t digit = 0; digit < 6; ++digit, time /= 10) {
    cached.text[cached.size - 2 - digit] = static_cast<char>('0' + time % 10);
  }
  return {cached.text.data(), cached.size};
}

std::optional<Micros> parse_timestamp(std::string_view text) {
  const std::size_t zone = text.find_first_of("Z+-", 19);
  if (zone == std::string_view::npos || (text[10] != 'T' && text[10] != ' ')) return std::nullopt;
  const auto field = [&](std::size_t at, std::size_t size) {
    return parse_number<int>(text.substr(at, size)).value_or(-1);
  };
  const std::chrono::year_month_day date = std::chrono::year(field(0, 4)) / field(5, 2) / field(8, 2);
  const std::optional<double> seconds = parse_number<double>(text.substr(17, zone - 17));
  const bool utc = text.substr(zone) == "Z";
  if (!utc && (text.size() < zone + 5 || field(zone + 1, 2) < 0 || field(text.size() - 2, 2) < 0))
    return std::nullopt;
  const auto offset =
      utc ? 0min
          : (field(zone + 1, 2) * 1h + field(text.size() - 2, 2) * 1min) * (text[zone] == '-' ? -1 : 1);
  if (!date.ok() || field(0, 4) < 1970 || field(0, 4) > 2200 || field(11, 2) < 0 || field(14, 2) < 0 ||
      !seconds || !(*seconds >= 0 && *seconds < 61))
    return std::nullopt;
  return to_micros(std::chrono::sys_days(date).time_since_epoch() + field(11, 2) * 1h + field(14, 2) * 1min -
                   offset) +
         std::llround(*seconds * 1e6);
}

std::string_view http_date() {
  thread_local SecondText cached;
  cached.update(std::time(nullptr), "%a, %d %b %Y %H:%M:%S GMT");
  return {cached.text.data(), cached.size};
}

std::optional<Micros> parse_http_date(std::string_view text) {
  const std::string terminated = uppercase(text);
  // The second is no form of HTTP's, and is what Java writes.
  for (const char* format : {"%a, %d %b %Y %H:%M:%S GMT", "%a, %-d %b %Y %H:%M:%S GMT",
                             "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"}) {
    std::tm parts{};
    if (::strptime(terminated.c_str(), format, &parts) == nullptr) continue;
    // strptime also takes short numbers and further spaces, which writing the date again shows.
    std::array<char, 48> again{};
    const std::size_t size = std::strftime(again.data(), again.size(), format, &parts);
    if (iequals({again.data(), size}, text) && parts.tm_year >= -900)
      return Micros{::timegm(&parts)} * 1'000'000;
  }
  return std::nullopt;
}

}  // namespace tidegate
