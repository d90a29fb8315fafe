#include "tidegate/ratelimit/calendar.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>
#include <fmt/format.h>

#include "tidegate/base/text.hpp"
#include "tidegate/config/reader.hpp"

namespace tidegate::ratelimit {

namespace {

constexpr Micros second = 1'000'000;

class ZonedCalendar final : public Calendar {
 public:
  ZonedCalendar(Unit unit, cctz::time_zone zone) : unit_(unit), zone_(zone) {}

  Window window_at(Micros time) const override {
    const std::int64_t latest = latest_.load(std::memory_order_relaxed);
    const Micros start = (latest >> length_bits) * second;
    const Micros end = start + (latest & ((1 << length_bits) - 1)) * second;
    if (time >= start && time < end) return {start, end};
    const Window found = work_out(time);
    // Only the present is asked about often. A question about another window costs it one more miss.
    latest_.store((found.start / second << length_bits) | (found.end - found.start) / second,
                  std::memory_order_relaxed);
    return found;
  }

  std::array<Micros, 5> starts_around(Micros time) const override {
    const Window present = window_at(time);
    const std::lock_guard lock(lock_);
    if (starts_[2] != present.start) {
      const Micros before = work_out(present.start - 1).start;
      starts_ = {work_out(before - 1).start, before, present.start, present.end, work_out(present.end).end};
    }
    return starts_;
  }

 private:
  /// Enough for the seconds of a year.
  static constexpr int length_bits = 26;

  /// The start of the window that is `ahead` after the one that holds the day.
  Micros start_of(cctz::civil_day day, int ahead) const {
    cctz::civil_second first = day + ahead;
    if (unit_ == Unit::week)
      first = cctz::prev_weekday(day + 1, cctz::weekday::monday) + cctz::diff_t{7} * ahead;
    if (unit_ == Unit::month) first = cctz::civil_month(day) + ahead;
    if (unit_ == Unit::year) first = cctz::civil_year(day) + ahead;
    return cctz::convert(first, zone_).time_since_epoch().count() * second;
  }

  Window work_out(Micros time) const {
    const cctz::civil_day day(
        cctz::convert(cctz::time_point<cctz::seconds>(cctz::seconds(time / second)), zone_));
    const Window window{start_of(day, 0), start_of(day, 1)};
    // A clock that is set back across midnight shows a day that has ended.
    return time < window.end ? window : Window{window.end, start_of(day, 2)};
  }

  const Unit unit_;
  const cctz::time_zone zone_;
  /// A window's start and length in seconds, in one word so that no thread sees half of it.
  mutable std::atomic<std::int64_t> latest_ = 0;
  mutable std::mutex lock_;
  mutable std::array<Micros, 5> starts_{};
};

}  // namespace

const Calendar& Calendar::of(Unit unit, const std::string& zone) {
  // The library also takes paths and the machine's own zone, on which the gateways of a fleet may disagree.
  const bool is_name =
      !zone.starts_with('/') && !contains(zone, ".") && !contains(zone, ":") && zone != "localtime";
  cctz::time_zone loaded;
  if (!is_name || !cctz::load_time_zone(zone, &loaded))
    throw config::Invalid(
        fmt::format("\"{}\" is not in the system's time zone database; it takes a name such as "
                    "Europe/Berlin, in that letter case",
                    zone));
  static std::mutex mutex;
  static std::map<std::pair<Unit, std::string>, ZonedCalendar> calendars;
  const std::lock_guard lock(mutex);
  return calendars.try_emplace({unit, zone}, unit, loaded).first->second;
}

}  // namespace tidegate::ratelimit
