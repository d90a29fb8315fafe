#include <set>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/config_folder.hpp"
#include "support/random_routes.hpp"
#include "tidegate/net/worker.hpp"
#include "tidegate/review/diff.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

using Routes = std::vector<std::string>;

std::string config_of(const Routes& routes) {
  return fmt::format("{}routes: [{}]\n", RandomRoutes::listeners, fmt::join(routes, ",\n  "));
}

class RandomConfigs : public testing::TestWithParam<int> {
 protected:
  std::string any_route(const std::string& name, std::string_view more = "") {
    return fmt::format("{{name: {}, {}, respond: {{}}{}}}", name, random.match(), more);
  }

  Routes any_routes() {
    Routes routes;
    for (std::size_t left = 1 + random.below(8); left > 0; --left)
      routes.push_back(any_route(fmt::format("r{}", left)));
    return routes;
  }

  Routes edited(Routes routes) {
    for (std::size_t left = 1 + random.below(2); left > 0 && !routes.empty(); --left) {
      const auto place = routes.begin() + static_cast<std::ptrdiff_t>(random.below(routes.size()));
      switch (random.below(4)) {
        case 0:
          routes.insert(place, any_route(fmt::format("new{}", left)));
          break;
        case 1:
          routes.erase(place);
          break;
        case 2:
          std::swap(*place, routes.front());
          break;
        default:
          *place = any_route(place->substr(7, place->find(',') - 7));
      }
    }
    return routes;
  }

  RandomRoutes random{static_cast<std::uint32_t>(GetParam())};
  ConfigFolder folder;
  net::Worker worker{"test"};
};

TEST_P(RandomConfigs, DiffReportsJustTheMovesThatThereAre) {
  std::size_t moves = 0;
  int quiet_rounds = 0;
  for (int round = 0; round < 60; ++round) {
    const Routes routes = any_routes();
    const std::array texts = {config_of(routes), config_of(edited(routes))};
    const auto before = folder.snapshot(texts[0]);
    const auto after = folder.snapshot(texts[1]);
    const review::TrafficDiff diff(*before, *after);
    const auto flow_of = [&](const routing::SampleRequest& request) {
      return std::pair(route_of(*before, request), route_of(*after, request));
    };
    ASSERT_TRUE(diff.undecided.empty() && diff.is_complete) << texts[0] << texts[1];

    worker.call([&] {
      std::set<std::pair<std::string, std::string>> reported;
      for (const auto* flows : {&diff.moved, &diff.newly_routed}) {
        for (const review::TrafficDiff::Flow& flow : *flows) {
          EXPECT_NE(flow.from.name, flow.to.name);
          EXPECT_EQ(flow_of(*flow.sample), std::pair(flow.from.name, flow.to.name))
              << flow.sample->text() << "\n"
              << texts[0] << texts[1];
          EXPECT_TRUE(reported.emplace(flow.from.name, flow.to.name).second);
        }
      }
      for (int left = 400; left > 0; --left) {
        const routing::SampleRequest request = random.request();
        const auto flow = flow_of(request);
        ASSERT_TRUE(flow.first == flow.second || reported.contains(flow))
            << flow.first << " to " << flow.second << ": " << request.text() << "\n"
            << texts[0] << texts[1];
      }
    });
    moves += diff.moved.size();
    quiet_rounds += diff.moved.empty() ? 1 : 0;
  }
  EXPECT_GT(moves, 30U);
  EXPECT_GT(quiet_rounds, 3);
}

TEST_P(RandomConfigs, NoRequestOutsideAFenceReachesAFencedRoute) {
  int accepted = 0;
  int reached = 0;
  for (int round = 0; round < 500; ++round) {
    const std::string host = random.one_in(3) ? random.host_pattern() : "";
    const std::string prefix = host.empty() || random.one_in(2) ? random.any_of({"/a", "/b", "/a/b"}) : "";
    const std::string route = any_route("team");
    folder.write("team.yaml", "routes: [" + route + "]");
    const std::string fence = fmt::format("{}{}", host.empty() ? "" : ", hosts: " + host,
                                          prefix.empty() ? "" : ", prefixes: " + prefix);
    const gateway::Loaded loaded =
        folder.load(fmt::format("{}include: [{{files: team.yaml{}}}]", RandomRoutes::listeners, fence));
    if (!loaded.snapshot) {
      ASSERT_THAT(loaded.errors, testing::Each(HasSubstr("outside the fence")));
      continue;
    }
    ++accepted;
    // A route that takes all within the fence says what is within it.
    const auto within = folder.snapshot(fmt::format(
        "{}routes: [{{name: fence, respond: {{}}, match: {{prefix: {}{}}}}}]", RandomRoutes::listeners,
        prefix.empty() ? "/" : prefix, host.empty() ? "" : ", hosts: " + host));
    worker.call([&] {
      for (int left = 400; left > 0; --left) {
        const routing::SampleRequest request = random.request();
        if (route_of(*loaded.snapshot, request).empty()) continue;
        ++reached;
        ASSERT_EQ(route_of(*within, request), "fence") << request.text() << "\n" << route << fence;
      }
    });
  }
  EXPECT_GT(accepted, 20);
  EXPECT_GT(reached, 50);
}

TEST_P(RandomConfigs, CheckNotesEachOpenRouteThatTakesFromAGuardedOne) {
  int taken = 0;
  for (int round = 0; round < 60; ++round) {
    Routes routes;
    for (const char* name : {"g1", "g2", "g3"}) routes.push_back(any_route(name, ", filters: [basic_auth]"));
    const auto guarded = folder.snapshot(config_of(routes));
    routes.insert(routes.begin() + 1, any_route("open"));
    const gateway::Loaded loaded = folder.load(config_of(routes));
    worker.call([&] {
      for (int left = 300; left > 0; --left) {
        const routing::SampleRequest request = random.request();
        const std::string victim = route_of(*guarded, request);
        if (victim.empty() || route_of(*loaded.snapshot, request) != "open") continue;
        ++taken;
        ASSERT_THAT(folder.lines(loaded.notes), HasSubstr("takes requests from \"" + victim))
            << config_of(routes);
      }
    });
  }
  EXPECT_GT(taken, 20);
}

TEST_P(RandomConfigs, ManyRegexesMatchAsEachDoesAlone) {
  std::vector<routing::Pattern> patterns;
  while (patterns.size() < 40) {
    const std::string match = random.match();
    if (const std::size_t at = match.find("{regex: '"); at == match.find('{') && at != std::string::npos)
      patterns.push_back(routing::Pattern::parse(match.substr(at + 9, match.find('\'', at + 9) - at - 9)));
  }
  patterns.push_back(routing::Pattern::parse("/é.*"));
  std::vector<const routing::Pattern*> all;
  all.reserve(patterns.size());
  for (const routing::Pattern& pattern : patterns) all.push_back(&pattern);
  const routing::PatternSet set(all);

  for (int left = 300; left > 0; --left) {
    const std::string url = random.request().url;
    const std::string path = (random.one_in(10) ? "/%C3%A9" : "") + url.substr(url.find('/', 8));
    std::vector<int> expected;
    for (std::size_t i = 0; i < patterns.size(); ++i) {
      if (patterns[i].matches_path(path)) expected.push_back(static_cast<int>(i));
    }
    ASSERT_EQ(set.matching(path), expected) << path;
  }
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomConfigs, testing::Range(1, 5));

}  // namespace
}  // namespace tidegate::test
