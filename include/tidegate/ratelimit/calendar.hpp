#pragma once

#include <array>
#include <string>

#include "tidegate/base/time.hpp"

namespace tidegate::ratelimit {

/// Days, weeks, months or years, as a time zone has them. For any thread.
class Calendar {
 public:
  /// A week begins on Monday.
  enum class Unit { day, week, month, year };
  static constexpr std::array<std::string_view, 4> unit_names = {"day", "week", "month", "year"};

  struct Window {
    Micros start;
    Micros end;
  };

  /// It lasts as long as the process. Throws config::Invalid if the system does not know the zone.
  static const Calendar& of(Unit unit, const std::string& zone);

  virtual ~Calendar() = default;
  virtual Window window_at(Micros time) const = 0;
  /// Of the two windows before that time's, of its own, and of the two after.
  virtual std::array<Micros, 5> starts_around(Micros time) const = 0;
};

}  // namespace tidegate::ratelimit
