#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/config_folder.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class FilterLists : public testing::Test {
 protected:
  /// Each max_body stands for itself by its size.
  std::string chain_of(const std::string& route_keys) const {
    const auto snapshot = folder.snapshot(yaml(R"(
        filter_sets:
          inner: [{id: two, max_body: 2}]
          outer: [{max_body: 1}, {use: inner}]
          other: [{max_body: 7}, {max_body: 8}]
        filters: [{id: both, use: outer}, {id: three, max_body: 3}]
        filters_after: [{id: last, max_body: 9}]
        routes: [{name: r, respond: {}, $1}])",
                                               route_keys));
    std::string sizes;
    for (const auto& step : explained(*snapshot, {"http://a/"}).filters) sizes += step.detail.at(8);
    return sizes;
  }

  ConfigFolder folder;
};

TEST_F(FilterLists, SpliceSetsAndPutARoutesOwnBetween) {
  EXPECT_EQ(chain_of("filters: [{max_body: 4}, {use: other}]"), "1234789");
}

TEST_F(FilterLists, PutAnEntryInThePlaceOfTheOneWithItsId) {
  EXPECT_EQ(chain_of("filters: [{max_body: 4}, {id: two, max_body: 5}]"), "15349");
  EXPECT_EQ(chain_of("filters: [{id: last, max_body: 5}, {max_body: 4}]"), "12345");
  EXPECT_EQ(chain_of("filters: [{id: both, max_body: 5}]"), "539");
  EXPECT_EQ(chain_of("filters: [{id: three, use: other}]"), "12789");
}

TEST_F(FilterLists, SkipByIdSetOrType) {
  EXPECT_EQ(chain_of("skip_filters: [two, last]"), "13");
  EXPECT_EQ(chain_of("skip_filters: outer"), "39");
  EXPECT_EQ(chain_of("skip_filters: max_body, filters: [{max_body: 4}]"), "4");
}

TEST_F(FilterLists, RefuseCyclesRepeatedIdsAndExplosions) {
  EXPECT_THAT(folder.errors("filter_sets: {a: [{use: b}], b: [cors, {use: a}]}"),
              HasSubstr("cycle: a -> b -> a"));
  EXPECT_THAT(folder.errors("filter_sets: {a: [{use: a}]}\nfilters: [{use: a}]"), HasSubstr("cycle: a -> a"));
  EXPECT_THAT(folder.errors("filter_sets: {auth: []}\nfilters: [{use: aut}]"),
              HasSubstr("did you mean \"auth\""));
  EXPECT_THAT(folder.errors("filters: [{id: a, cors: {}}]\nfilters_after: [{id: a, max_body: 1}]"),
              HasSubstr("\"a\" is already used on line 1"));
  for (const char* uses : {"[{use: s$1}, {use: s$1}]", "[{use: s$1}]"}) {
    std::string sets = "filters: [{use: s0}]\nfilter_sets:\n  s2000: [cors]\n";
    for (int i = 0; i < 2000; ++i) sets += fmt::format("  s{}: {}\n", i, yaml(uses, i + 1));
    EXPECT_THAT(folder.errors(sets), HasSubstr("more than 256 entries, or uses sets more than 16 deep"));
  }
}

TEST_F(FilterLists, AreBoundedWhereverTheirSetStands) {
  const auto entries = [](int count) {
    return fmt::to_string(fmt::join(std::vector<std::string_view>(count, "{max_body: 1}"), ", "));
  };
  for (const char* list : {"filters: [{use: s}, $1]", "filters: [$1, {use: s}]"}) {
    const std::string set = "filter_sets: {s: [" + entries(200) + "]}\n";
    EXPECT_EQ(folder.errors(set + yaml(list, entries(56))), "");
    EXPECT_THAT(folder.errors(set + yaml(list, entries(57))), HasSubstr("more than 256 entries"));
  }
  EXPECT_EQ(folder.errors("filters: [" + entries(257) + "]"), "");
}

TEST_F(FilterLists, BlameTheRouteThatUsesASetWrongly) {
  folder.write("team.yaml", "routes: [{name: r, respond: {}, filters: [{use: s}]}]");
  for (const char* key : {"consumer", "'param:id'"})
    EXPECT_THAT(
        folder.errors(
            yaml("include: team.yaml\nfilter_sets: {s: [{rate_limit: {limit: 1, per: 1s, key: $1}}]}", key)),
        HasSubstr("route \"r\" at team.yaml:1"));
}

TEST(FilterSets, ShareANamedLimitAndNotAnUnnamedOne) {
  const std::string text = R"(
      filter_sets:
        shared: [{rate_limit: {name: plan, limit: 1, per: 1h}}]
        each: [{rate_limit: {limit: 1, per: 1h}}]
      routes:
        - {name: a, match: {path: /a}, filters: [{use: shared}], respond: {}}
        - {name: b, match: {path: /b}, filters: [{use: shared}], respond: {}}
        - {name: c, match: {path: /c}, filters: [{use: each}], respond: {}}
        - {name: d, match: {path: /d}, filters: [{use: each}], respond: {}})";
  TestGateway gateway(text);
  std::vector<int> statuses;
  for (const char* path : {"/a", "/b", "/c", "/d"}) statuses.push_back(gateway.get(path).status);
  EXPECT_THAT(statuses, testing::ElementsAre(200, 429, 200, 200));
  ASSERT_TRUE(gateway.reload(text).ok());
  EXPECT_EQ(gateway.get("/d").status, 429);
}

TEST(FiltersAfter, SeeTheCallerThatARoutesOwnFilterFound) {
  Backend backend;
  TestGateway gateway(yaml(R"(
      consumers: {acme: {api_keys: k}}
      upstreams: {app: {endpoints: "$1"}}
      filters_after: [{request_headers: {set: {X-Consumer: "{consumer}"}}}]
      routes:
        - {name: closed, match: {path: /closed}, filters: [api_key], upstream: app}
        - {name: open, upstream: app})",
                           backend));
  gateway.get("/closed", {{"X-API-Key", "k"}, {"X-Consumer", "forged"}});
  EXPECT_EQ(backend.last().headers.get("X-Consumer"), "acme");
  gateway.get("/open", {{"X-Consumer", "forged"}});
  EXPECT_FALSE(backend.last().headers.has("X-Consumer"));
}

TEST_F(FilterLists, NoteAnOpenRouteThatTakesGuardedRequests) {
  const auto notes = [&](const char* keys) {
    return folder.notes(
        yaml("routes:\n  - {name: pay, match: {prefix: /pay}, filters: [basic_auth], respond: {}}\n  - "
             "{name: shop, respond: {}, $1}",
             keys));
  };
  EXPECT_THAT(notes("match: {hosts: shop.test}"),
              AllOf(StartsWith("main.yaml:3:5: note:"), HasSubstr("from \"pay\" on line 2"),
                    HasSubstr("GET http://shop.test/pay")));
  EXPECT_THAT(notes("priority: 1"), HasSubstr("from \"pay\""));
  EXPECT_EQ(notes("match: {hosts: shop.test}, public: true"), "");
  EXPECT_EQ(notes("match: {prefix: /}"), "");
  EXPECT_THAT(notes("public: true, filters: [basic_auth]"), HasSubstr("still has an auth filter"));
}

}  // namespace
}  // namespace tidegate::test
