#include "tidegate/acme/schedule.hpp"

#include <gmock/gmock.h>

namespace tidegate::acme {
namespace {

using Kind = Failure::Kind;

constexpr Micros issued_at = 1'800'000'000'000'000;
const std::vector both = {ChallengeType::tls_alpn, ChallengeType::http};

Micros after(Duration span) {
  return issued_at + to_micros(span);
}
Micros day(int number) {
  return after(number * 24h);
}

const Certificate ninety_days{.not_before = day(0), .not_after = day(90), .id = "a.b"};

/// The seconds between orders that all fail alike.
std::vector<std::int64_t> waits(const Failure& failure, const std::vector<ChallengeType>& choices,
                                int count) {
  Schedule schedule;
  std::vector<std::int64_t> all;
  for (Micros now = issued_at; count-- > 0; now = schedule.order_at(nullptr)) {
    schedule.note_failure(failure, schedule.sorted(choices).front(), choices, now);
    all.push_back((schedule.order_at(nullptr) - now) / 1'000'000);
  }
  return all;
}

TEST(AcmeSchedule, OrdersAtOnceWithoutACertificateAndAtTwoThirdsWithOne) {
  Schedule schedule;
  schedule.note_success(ninety_days, issued_at);
  EXPECT_EQ(schedule.order_at(&ninety_days), day(60));
  EXPECT_EQ(schedule.order_at(nullptr), 0);
}

TEST(AcmeSchedule, DrawsOneTimeFromEachWindow) {
  Schedule schedule;
  EXPECT_EQ(schedule.ask_advice_at(&ninety_days, day(1)), 0);
  schedule.note_advice(ninety_days, {{{day(70), day(74)}}, 6h}, 0.25, day(1));
  EXPECT_EQ(schedule.order_at(&ninety_days), day(71));
  EXPECT_EQ(schedule.ask_advice_at(&ninety_days, day(1)), after(30h));

  schedule.note_advice(ninety_days, {{{day(70), day(74)}}}, 0, day(2));
  schedule.note_advice(ninety_days, {}, 0, day(3));
  EXPECT_EQ(schedule.order_at(&ninety_days), day(71));
  schedule.note_advice(ninety_days, {{{day(10), day(12)}}}, 0.5, day(4));
  EXPECT_EQ(schedule.order_at(&ninety_days), day(11));

  const Certificate next{.not_before = day(11), .not_after = day(101), .id = "a.c"};
  EXPECT_EQ(schedule.order_at(&next), day(71));
  EXPECT_EQ(schedule.ask_advice_at(&next, day(101)), INT64_MAX);
}

TEST(AcmeSchedule, FollowsNoAdviceIntoALoopOrPastTheEnd) {
  Schedule schedule;
  schedule.note_success(ninety_days, issued_at);
  schedule.note_advice(ninety_days, {{{day(-2), day(-1)}}}, 0.5, issued_at);
  EXPECT_GT(schedule.order_at(&ninety_days), issued_at);
  schedule.note_advice(ninety_days, {{{day(95), day(96)}}}, 0.5, issued_at);
  EXPECT_EQ(schedule.order_at(&ninety_days), day(90) - to_micros(108h));
}

TEST(AcmeSchedule, BacksOffByTheKindOfFailure) {
  using testing::ElementsAre;
  EXPECT_THAT(waits({Kind::outage, "down"}, both, 12),
              ElementsAre(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600));
  EXPECT_THAT(waits({Kind::refusal, "no"}, both, 7), ElementsAre(120, 480, 1800, 3600, 10800, 21600, 21600));
  EXPECT_THAT(waits({Kind::rate_limit, "later", 90s}, both, 2), ElementsAre(90, 90));
  EXPECT_THAT(waits({Kind::rate_limit, "later"}, both, 1), ElementsAre(3600));
  EXPECT_THAT(waits({Kind::failed_challenge, "no"}, both, 5), ElementsAre(0, 120, 480, 1800, 3600));
  EXPECT_THAT(waits({Kind::failed_challenge, "no"}, {ChallengeType::http}, 2), ElementsAre(120, 480));
}

TEST(AcmeSchedule, IsStoredWholeAndKeepsItsBackoffUntilTheSettingsChange) {
  Schedule schedule("settings");
  schedule.note_advice(ninety_days, {{{day(70), day(74)}}}, 0.25, day(1));
  schedule.note_failure({Kind::failed_challenge, "no", 1h}, ChallengeType::tls_alpn,
                        {ChallengeType::tls_alpn}, day(71));

  const Schedule stored = Schedule::parse(schedule.text(), "settings", false);
  EXPECT_EQ(stored.text(), schedule.text());
  EXPECT_EQ(stored.order_at(&ninety_days), day(71) + to_micros(1h));
  EXPECT_EQ(stored.sorted(both).front(), ChallengeType::http);
  const Schedule mended = Schedule::parse(schedule.text(), "other settings", false);
  EXPECT_EQ(mended.order_at(&ninety_days), day(71));
  EXPECT_EQ(mended.error(), "");
  EXPECT_THROW(Schedule::parse(schedule.text().substr(0, 40), "settings", false), config::Invalid);
}

TEST(AcmeSchedule, GivesOtherSettingsOneTryAndNoneAgainstARateLimit) {
  Schedule schedule("theirs");
  schedule.note_failure({Kind::refusal, "no"}, std::nullopt, both, issued_at);
  EXPECT_EQ(Schedule::parse(schedule.text(), "ours", false).order_at(nullptr), 0);
  EXPECT_EQ(Schedule::parse(schedule.text(), "ours", true).order_at(nullptr), after(2min));
  schedule.note_failure({Kind::rate_limit, "later"}, std::nullopt, both, issued_at);
  EXPECT_EQ(Schedule::parse(schedule.text(), "ours", false).order_at(nullptr), after(1h));
}

}  // namespace
}  // namespace tidegate::acme
