#include "ratelimit/arrivals.hpp"
#include "ratelimit/script_runner.hpp"
#include "tidegate/ratelimit/local_store.hpp"

namespace tidegate::test {
namespace {

using ratelimit::Algorithm;
using ratelimit::Calendar;
using Unit = Calendar::Unit;

struct Case {
  std::string name;
  Unit unit;
  std::string zone;
  /// Of three windows in a row.
  std::array<std::string, 3> starts;
};

void PrintTo(const Case& each, std::ostream* out) {
  *out << each.name;
}  // NOLINT(readability-identifier-naming)

const std::array<Case, 9> cases = {{
    {"MonthsEnd",
     Unit::month,
     "UTC",
     {"2026-12-01T00:00:00Z", "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"}},
    {"LeapMonth",
     Unit::month,
     "Asia/Kolkata",
     {"2028-01-31T18:30:00Z", "2028-02-29T18:30:00Z", "2028-03-31T18:30:00Z"}},
    {"LeapDay", Unit::day, "UTC", {"2028-02-28T00:00:00Z", "2028-02-29T00:00:00Z", "2028-03-01T00:00:00Z"}},
    {"LeapYear",
     Unit::year,
     "Asia/Tokyo",
     {"2027-12-31T15:00:00Z", "2028-12-31T15:00:00Z", "2029-12-31T15:00:00Z"}},
    {"ShortDay",
     Unit::day,
     "Europe/Berlin",
     {"2024-03-30T23:00:00Z", "2024-03-31T22:00:00Z", "2024-04-01T22:00:00Z"}},
    {"LongDay",
     Unit::day,
     "America/New_York",
     {"2024-11-03T04:00:00Z", "2024-11-04T05:00:00Z", "2024-11-05T05:00:00Z"}},
    {"ShortWeek",
     Unit::week,
     "Europe/Berlin",
     {"2024-03-24T23:00:00Z", "2024-03-31T22:00:00Z", "2024-04-07T22:00:00Z"}},
    {"NoMidnight",
     Unit::day,
     "America/Sao_Paulo",
     {"2018-11-03T03:00:00Z", "2018-11-04T03:00:00Z", "2018-11-05T02:00:00Z"}},
    {"TwoMidnights",
     Unit::day,
     "America/Havana",
     {"2024-11-02T04:00:00Z", "2024-11-03T04:00:00Z", "2024-11-04T05:00:00Z"}},
}};

class CalendarWindow : public testing::TestWithParam<Case>, protected ScriptRunner {
 protected:
  static Micros start(std::size_t index) { return parse_timestamp(GetParam().starts.at(index)).value(); }

  /// In C++ and in Redis, which must agree. The gateway's clock is a second off Redis's.
  ratelimit::Decision take(Micros now) {
    const ratelimit::Decision decision = local.take({}, rule, 1, now, 1);
    EXPECT_EQ(scripts::decision_of(
                  run(decide, "key", scripts::take_arguments(rule, 1, {now + (skew = -skew)}), now)),
              decision);
    return decision;
  }

  std::pair<std::int64_t, std::int64_t> used_and_previous(Micros now) {
    local.sweep(now);
    const ratelimit::Reading reading = local.read({}, rule, now);
    EXPECT_EQ(run(read, "key", scripts::read_arguments(rule, false, {now}), now),
              (scripts::Numbers{reading.used, reading.previous, reading.resets_at}));
    return {reading.used, reading.previous};
  }

  const ratelimit::Rule rule{Algorithm::fixed_window, 86'400 * second, 3, 3,
                             &Calendar::of(GetParam().unit, GetParam().zone)};
  ratelimit::LocalStore local{rule.algorithm, rule.per, rule.calendar};
  const std::string decide = load(scripts::decide(rule.algorithm, test_clock));
  const std::string read = load(scripts::read(rule.algorithm, test_clock));
  Micros skew = second;
};

INSTANTIATE_TEST_SUITE_P(Each, CalendarWindow, testing::ValuesIn(cases),
                         [](const auto& each) { return each.param.name; });

TEST_P(CalendarWindow, LastsToItsLastMicrosecondAndIsReadInTheNext) {
  using Counts = std::pair<std::int64_t, std::int64_t>;
  EXPECT_EQ(take(start(0)).reset, start(1) - start(0));
  EXPECT_TRUE(take(start(1) - 3600 * second).allowed);
  EXPECT_TRUE(take(start(1) - 1).allowed);
  EXPECT_EQ(take(start(1) - 1), (ratelimit::Decision{false, 0, 1, 0, start(0)}));
  for (int i = 0; i < 16; ++i) ASSERT_EQ(used_and_previous(start(1)), Counts(0, 3));
  EXPECT_EQ(take(start(1)), (ratelimit::Decision{true, 2, start(2) - start(1), 0, start(1)}));
  EXPECT_EQ(used_and_previous(start(2) - 1), Counts(1, 3));
  EXPECT_EQ(used_and_previous(start(2)), Counts(0, 1));
  EXPECT_EQ(used_and_previous(rule.window_end(start(2))), Counts(0, 0));
}

TEST_P(CalendarWindow, GetsWhatIsBookedOrSettledAfterItsEnd) {
  const ratelimit::Usage late{2, 0, start(0)};
  const scripts::Call call{start(1), 7, 1};
  run(load(scripts::book(rule.algorithm, test_clock)), "key", scripts::book_arguments(rule, {late}, call),
      start(1));
  const std::string settle = load(scripts::settle(test_clock));
  for (int i = 0; i < 2; ++i)
    run(settle, "key", scripts::settle_arguments(rule, {{1, 4, start(1)}, 1}, {start(1), 8, 1}, second),
        start(1));
  EXPECT_EQ(run(read, "key", scripts::read_arguments(rule, true, call), start(1)),
            (scripts::Numbers{1, 6, start(2)}));
  EXPECT_EQ(run(read, "key", scripts::read_arguments(rule, false, call), start(1)),
            (scripts::Numbers{0, 6, start(2)}));
}

}  // namespace
}  // namespace tidegate::test
