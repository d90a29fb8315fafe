#include <gmock/gmock.h>

#include "tidegate/ratelimit/local_store.hpp"

namespace tidegate::ratelimit {
namespace {

constexpr Micros second = 1'000'000;
constexpr std::size_t max_keys = 10'000;

class UsageHandover : public testing::TestWithParam<Algorithm> {
 protected:
  static Hash128 key(std::uint64_t number) { return hash128(std::to_string(number)); }

  /// A request of some key, which is now and then refunded.
  void charge_old() {
    now += static_cast<Micros>(random.below(2000));
    const Hash128 chosen = key(random.below(key_count));
    const Decision decision = old_store.take(chosen, rule, 1, now, max_keys);
    if (decision.allowed && random.percent(10)) old_store.refund(chosen, 1, decision.at);
  }

  void pass_part(std::size_t part, std::size_t room = max_keys) {
    if (const LocalStore::Words words = old_store.save_part(part); !words.empty())
      new_store.restore_part(words, room, now);
  }

  static constexpr std::size_t key_count = 500;
  const Rule rule{GetParam(), 10 * second, 8, 8};
  LocalStore old_store{rule.algorithm, rule.per};
  LocalStore new_store{rule.algorithm, rule.per};
  Random random{7};
  Micros now = 1'800'000'000 * second;
};
INSTANTIATE_TEST_SUITE_P(Algorithms, UsageHandover,
                         testing::Values(Algorithm::token_bucket, Algorithm::leaky_bucket,
                                         Algorithm::fixed_window, Algorithm::sliding_log,
                                         Algorithm::sliding_window));

TEST_P(UsageHandover, CountsEachRequestOnceThoughTheyGoOnComing) {
  for (int i = 0; i < 5000; ++i) charge_old();
  for (std::size_t part = 0; part < LocalStore::part_count; ++part) {
    pass_part(part);
    for (int i = 0; i < 100; ++i) charge_old();
  }
  new_store.replay_journal(old_store.take_journal(), max_keys);

  std::int64_t used = 0;
  for (std::uint64_t number = 0; number < key_count; ++number) {
    const std::int64_t expected = old_store.read(key(number), rule, now).used;
    ASSERT_EQ(new_store.read(key(number), rule, now).used, expected) << number;
    used += expected;
  }
  EXPECT_GT(used, key_count);
}

TEST_P(UsageHandover, KeepsToALowerMaxKeys) {
  for (int i = 0; i < 500; ++i) charge_old();
  for (std::size_t part = 0; part < LocalStore::part_count; ++part) pass_part(part, 10);
  EXPECT_EQ(new_store.size(), 10);
}

TEST_P(UsageHandover, RecordsNothingOnceItHasFailed) {
  for (std::size_t part = 0; part < LocalStore::part_count; ++part) pass_part(part);
  charge_old();
  old_store.stop_journal();
  charge_old();
  EXPECT_THAT(old_store.take_journal(), testing::IsEmpty());
}

TEST_P(UsageHandover, RefusesWordsThatAreCutShort) {
  EXPECT_THROW(new_store.restore_part(LocalStore::Words{1, 0, 1, 6, 8, 8, 0, 1'000'000}, max_keys, now),
               std::runtime_error);
  EXPECT_THROW(new_store.replay_journal(LocalStore::Words{1, 2, 3}, max_keys), std::runtime_error);
}

}  // namespace
}  // namespace tidegate::ratelimit
