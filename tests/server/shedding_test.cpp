#include "tidegate/server/shedding.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/config_folder.hpp"

namespace tidegate::server {
namespace {

using testing::ElementsAre;

constexpr Time now{1h};

std::uint64_t score(std::size_t kibibytes, Duration stalled) {
  return shed_candidate({kibibytes * 1024, now - stalled}, now, false).value().score;
}

TEST(Shedding, TakesWhatHoldsTheMostAndMovesTheLeastFirst) {
  EXPECT_GT(score(128, 0s), score(64, 0s));
  EXPECT_GT(score(64, 1s), score(128, 0s));
  EXPECT_GT(score(64, 0s), score(10, 1h));
}

TEST(Shedding, SparesASmallRequestThatWaitsForItsUpstreamUntilTheEnd) {
  EXPECT_FALSE(shed_candidate({10'000, now - 1min, true}, now, false));
  EXPECT_TRUE(shed_candidate({10'000, now - 1min, true}, now, true));
  EXPECT_TRUE(shed_candidate({1'000'000, now, true}, now, false));
}

TEST(Shedding, GoesByTheRankAmongAllWorkers) {
  const std::vector<std::vector<ShedCandidate>> workers = {{{1, 10}, {5, 50}}, {{9, 90}, {8, 80}}, {}};
  EXPECT_THAT(shares_of_shedding(workers, 1, 0), ElementsAre(0, 90, 0));
  EXPECT_THAT(shares_of_shedding(workers, 171, 0), ElementsAre(50, 170, 0));
  EXPECT_THAT(shares_of_shedding(workers, 1000, 60), ElementsAre(0, 170, 0));
  EXPECT_THAT(shares_of_shedding(workers, 1000, 230), ElementsAre(0, 0, 0));
}

TEST(MaxMemory, IsAutoOffOrASize) {
  const test::ConfigFolder folder;
  for (const auto& [written, shown] : std::map<std::string, std::string>{
           {"Auto", "auto"}, {"off", "off"}, {"false", "off"}, {"256 MiB", "256MiB"}})
    EXPECT_THAT(
        config::to_json(folder.snapshot(fmt::format("server: {{max_memory: {}}}", written))->options.server),
        testing::HasSubstr(fmt::format(R"("max_memory":"{}")", shown)));
  EXPECT_THAT(folder.errors("server: {max_memory: 256}"), testing::HasSubstr("32MiB"));
  EXPECT_THAT(folder.errors("server: {max_memory: 256Mi}"), testing::HasSubstr("the units are"));
}

}  // namespace
}  // namespace tidegate::server
