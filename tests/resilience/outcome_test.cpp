#include "tidegate/resilience/outcome.hpp"

#include <gmock/gmock.h>

namespace tidegate::test {
namespace {

using http::Reason;
using resilience::Outcome;
using Kind = Outcome::Kind;

/// Who hears of it: "e" the endpoint's ejection, "f" the count of failures, "a" an adaptive limit.
std::string readers_of(const Outcome& outcome) {
  return std::string(outcome.blames_endpoint() ? "e" : "") + (outcome.is_failure() ? "f" : "") +
         (outcome.shows_capacity() ? "a" : "");
}

TEST(Outcome, MeansOneThingToEachReader) {
  EXPECT_EQ(readers_of({Kind::success, 200}), "a");
  EXPECT_EQ(readers_of({Kind::success, 429}), "");
  EXPECT_EQ(readers_of({Kind::success, 500}), "f");
  EXPECT_EQ(readers_of({Kind::abandoned, 200}), "a");
  EXPECT_EQ(readers_of({Kind::inconclusive, 408}), "");
  EXPECT_EQ(readers_of({Kind::failure_status, 408}), "e");
  EXPECT_EQ(readers_of({Kind::failure_status, 503}), "ef");
  EXPECT_EQ(readers_of({Kind::body_cut, 200, {Reason::upstream_timeout}}), "ef");
  EXPECT_EQ(readers_of({Kind::connect_failure, 0, {Reason::upstream_connect}}), "ef");
  EXPECT_EQ(readers_of({Kind::no_response, 0, {Reason::upstream_timeout}}), "efa");
}

}  // namespace
}  // namespace tidegate::test
