#include "tidegate/discovery/query.hpp"

#include <gtest/gtest.h>

namespace tidegate::discovery {
namespace {

TEST(QueryFailure, SaysInWordsThatMemoryRanOut) {
  EXPECT_EQ(cause_of(std::bad_alloc()), "the gateway has run out of memory");
  EXPECT_EQ(cause_of(Refusal(403, "forbidden")), "status 403: forbidden");
}

TEST(QueryFailure, AsksForAWaitOfAtMostThirtySeconds) {
  EXPECT_EQ(wait_asked_by(Refusal(429, "", 7s)), 7s);
  EXPECT_EQ(wait_asked_by(Refusal(429, "", 1h)), 30s);
  EXPECT_EQ(wait_asked_by(Refusal(500, "")), 0s);
  EXPECT_EQ(wait_asked_by(std::runtime_error("refused")), 0s);
}

}  // namespace
}  // namespace tidegate::discovery
