#include "tidegate/script/shared_store.hpp"

#include <thread>

#include <gtest/gtest.h>

namespace tidegate::test {
namespace {

using script::SharedStore;
using Value = SharedStore::Value;

constexpr Time start{};
const Value one = std::int64_t{1};

TEST(SharedValues, ForgetsAValueAtTheEndOfItsLifetime) {
  SharedStore store(1 << 20);
  ASSERT_TRUE(store.set("a", "x", start + 1s, start));
  EXPECT_EQ(store.get("a", start + 999ms), Value("x"));
  EXPECT_EQ(store.get("a", start + 1s), std::nullopt);
  EXPECT_EQ(store.totals().bytes, 0);
}

TEST(SharedValues, GivesACountItsLifetimeOnlyWhenItBegins) {
  SharedStore store(1 << 20);
  store.increment("a", one, start + 10s, start);
  EXPECT_EQ(store.increment("a", one, start + 19s, start + 9s), Value(std::int64_t{2}));
  EXPECT_EQ(store.increment("a", one, start + 20s, start + 10s), one);
}

TEST(SharedValues, DropsWhatWasUsedLongestAgoToStayWithinItsSize) {
  SharedStore store(1 << 20);
  store.set("hot", true, never, start);
  for (int i = 0; i < 20'000; ++i) {
    store.set(std::to_string(i), std::string(100, 'x'), never, start);
    ASSERT_TRUE(store.get("hot", start));
  }
  const SharedStore::Totals totals = store.totals();
  EXPECT_LE(totals.bytes, 1 << 20);
  EXPECT_EQ(totals.keys + totals.evictions, 20'001);
  EXPECT_FALSE(store.get("0", start));
}

TEST(SharedValues, KeepsNoStaleValueInPlaceOfOneThatIsTooLarge) {
  SharedStore store(1 << 20);
  EXPECT_TRUE(store.set("a", std::string(store.max_entry_size() - 1, 'x'), never, start));
  EXPECT_FALSE(store.set("a", std::string(store.max_entry_size(), 'x'), never, start));
  EXPECT_FALSE(store.get("a", start));
}

TEST(SharedValues, CountsExactlyFromSeveralThreads) {
  SharedStore store(1 << 20);
  const auto count = [&] {
    for (int i = 0; i < 10'000; ++i) store.increment("n", one, never, start);
  };
  std::thread other(count);
  count();
  other.join();
  EXPECT_EQ(store.get("n", start), Value(std::int64_t{20'000}));
}

}  // namespace
}  // namespace tidegate::test
