#include <gmock/gmock.h>

#include "support/config_folder.hpp"

namespace tidegate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string route_named(const std::string& name) {
  return "routes: [{name: " + name + ", match: {prefix: /" + name + "}, respond: {}}]";
}

class Include : public testing::Test {
 protected:
  std::string routes_of(std::string_view main) const {
    std::string names;
    const auto snapshot = folder.snapshot(main);
    for (const auto& route : snapshot->routes) names += route->options->name;
    return names;
  }

  std::string fenced(const std::string& fence, const std::string& team, const std::string& rest = "") const {
    folder.write("team.yaml", team);
    return folder.errors("include: [{files: team.yaml, " + fence + "}]\n" + rest);
  }

  std::string fenced_match(const std::string& fence, const std::string& match) const {
    return fenced(fence, "routes: [{name: r, respond: {}, match: {" + match + "}}]");
  }

  ConfigFolder folder;
};

TEST_F(Include, ReadsMatchesInOrderAndNoLeftovers) {
  for (const char* name : {"c", "a", "b"})
    folder.write(std::string("teams/") + name + ".yaml", route_named(name));
  for (const char* name : {".a.yaml", "a.yaml~", "a.yaml.swp", "a.yaml.bak", "#a.yaml#", ".git/x"})
    folder.write(std::string("teams/") + name, "broken: [");
  folder.write("teams/deep/er/d.yaml", route_named("d"));
  folder.write("teams/empty.yaml", "# Nothing yet.");

  EXPECT_EQ(routes_of("include: teams/*\n" + route_named("m")), "mabc");
  EXPECT_EQ(routes_of("include: ['teams/**/*.yaml', teams/a.yaml, '*.yaml', none/*.yaml]"), "abcd");
  EXPECT_THAT(folder.errors("include: teams/z.yaml"),
              StartsWith("main.yaml:1:10: include: cannot read teams/z.yaml"));
}

TEST_F(Include, ReadsNoFileAfterTheOneThatPassesTheBoundOnText) {
  std::string aliases;
  for (int count = 0; count < 1024; ++count) aliases += "*big, ";
  folder.write("teams/a.yaml", "x-big: &big " + std::string(128 * 1024, 'a') + "\nx-all: [" + aliases + "]");
  folder.write("teams/b.yaml", route_named("b"));
  EXPECT_THAT(folder.errors("include: teams/*"),
              AllOf(HasSubstr("teams/a.yaml"), HasSubstr("128 MiB of text"), Not(HasSubstr("teams/b.yaml"))));
}

TEST_F(Include, TakesNoFolderNameForAGlob) {
  const TempDir dir;
  dir.write("[a]*/team.yaml", route_named("a"));
  const gateway::Loaded loaded =
      gateway::load(dir.write("[a]*/main.yaml", "listeners: {address: ':1'}\ninclude: t*.yaml"));
  ASSERT_TRUE(loaded.snapshot);
  EXPECT_EQ(loaded.snapshot->routes.size(), 1U);
}

TEST_F(Include, NamesTheFileOfEachErrorAndNoOther) {
  folder.write("a.yaml", "routes: [{name: r, upstream: u}]");
  folder.write("b.yaml", "upstreams:\n\tu: {}");
  EXPECT_THAT(folder.errors("include: [a.yaml, b.yaml]"),
              AllOf(StartsWith("b.yaml:2:1: a tab"), Not(HasSubstr("\n"))));

  folder.write("b.yaml",
               "#\nroutes: [{name: r, respond: {}}]\nupstreams: {u: {endpoints: 'a:1'}}\nlisteners: []");
  EXPECT_THAT(
      folder.errors("include: [a.yaml, b.yaml]"),
      AllOf(StartsWith("b.yaml:2:17: routes[0].name: the route name \"r\" is already used at a.yaml:1\n"),
            HasSubstr("b.yaml:4:1: listeners: belongs in the main file")));
}

TEST_F(Include, NamesAMergeConflict) {
  folder.write("a.yaml", "routes:\n<<<<<<< HEAD\n  - name: a\n=======\n  - name: b\n>>>>>>> theirs\n");
  EXPECT_THAT(folder.errors("include: a.yaml"), StartsWith("a.yaml:2:1: a merge conflict"));
}

TEST_F(Include, StartsPathsAtTheFileThatHasThem) {
  folder.write("word", "main");
  folder.write("teams/word", "team");
  folder.write("teams/a.yaml", R"(
      upstreams: {u: {endpoints: "unix:app.sock"}}
      routes: [{name: a, filters: [{use: s}], respond: {body: "${file:word}"}}])");
  const auto snapshot = folder.snapshot(R"(
      include: teams/a.yaml
      defaults: {upstream: {health_check: {path: "/${file:word}"}}}
      filter_sets: {s: [{request_headers: {set: {X-A: "${file:word}"}}}]})");

  const upstream::Options& upstream = *snapshot->options.upstreams.at(0).second;
  EXPECT_EQ(upstream.endpoints.at(0).address.path, folder.path() / "teams/app.sock");
  EXPECT_EQ(upstream.health_check->path, "/main");
  EXPECT_EQ(snapshot->routes.at(0)->options->respond->body, "team");
  EXPECT_THAT(config::to_json(*snapshot->routes.at(0)->layers.at(0).filter), HasSubstr("main"));
}

TEST_F(Include, ExplainNamesEachFile) {
  folder.write("a.yaml", "#\nroutes: [{name: r, description: Ours, upstream: u}]");
  folder.write("b.yaml", "upstreams: {u: {endpoints: 'a:1'}}");
  const gateway::Explanation found =
      explained(*folder.snapshot("include: '?.yaml'\nfilters: [cors]"), {"http://a/"});
  EXPECT_EQ(folder.lines({found.file, std::to_string(found.line), found.description, found.upstream_file,
                          found.filters.at(0).file}),
            "a.yaml\n2\nOurs\nb.yaml\nmain.yaml");
}

TEST_F(Include, AFenceKeepsRoutesToItsHosts) {
  const std::string fence = "hosts: [shop.test, '*.shop.test']";
  for (const char* inside : {"hosts: SHOP.test", "hosts: [a.shop.test, '*.b.shop.test', '*.shop.test']"})
    EXPECT_EQ(fenced_match(fence, inside), "") << inside;
  for (const char* outside :
       {"prefix: /", "hosts: myshop.test", "hosts: '*.test'", "hosts: [shop.test, pay.test]"})
    EXPECT_THAT(fenced_match(fence, outside),
                AllOf(StartsWith("team.yaml:1:"), HasSubstr("outside the fence at main.yaml:1")))
        << outside;
}

TEST_F(Include, AFenceKeepsRoutesUnderItsPrefixes) {
  const std::string fence = "prefixes: [/cart/, /orders, /café]";
  for (const char* inside : {"prefix: [/cart, /orders/x]", "path: '/cart/{id}'", "regex: '^/cart(/.*)?$'",
                             "regex: '/(cart|orders)/[0-9]+'", R"(regex: '/cart/.*\bx')", "regex: '/café/.+'",
                             "regex: '/cart/[a-z]*a[a-z]{40}'"})
    EXPECT_EQ(fenced_match(fence, inside), "") << inside;
  for (const char* outside : {"methods: GET", "prefix: /carts", "prefix: /cart/../pay", "path: [/cart, /pay]",
                              "path: '/{any}/x'", "regex: '/cart.*'", "regex: '/cart/.*|/pay'",
                              "regex: '(?i)/cart/x'", "regex: '/cart/?x'", R"(regex: '/cart\b.*')"})
    EXPECT_THAT(fenced_match(fence, outside), HasSubstr("outside the fence")) << outside;
}

TEST_F(Include, AFenceKeepsTopLevelFiltersUnlessItMaySkip) {
  const std::string shared =
      "filters: [cors, {id: size, max_body: 1}]\nfilters_after: [{id: last, max_body: 2}]\nfilter_sets: "
      "{big: [{id: size, max_body: 3}]}";
  for (const char* keys : {"skip_filters: cors", "skip_filters: last", "filters: [cors]",
                           "filters: [{id: last, max_body: 9}]", "filters: [{use: big}]"}) {
    const std::string team = yaml("routes: [{name: r, match: {prefix: /a}, respond: {}, $1}]", keys);
    EXPECT_THAT(fenced("prefixes: /a", team, shared),
                AllOf(StartsWith("team.yaml:1:"), HasSubstr("may_skip")))
        << keys;
    EXPECT_THAT(fenced("may_skip: false", team, shared), HasSubstr("may_skip")) << keys;
    EXPECT_EQ(fenced("prefixes: /a, may_skip: true", team, shared), "") << keys;
  }
}

TEST_F(Include, AFenceKeepsConsumersAndOtherFilesLimitsOut) {
  const std::string shared = "filter_sets: {s: [{rate_limit: {name: plan, limit: 1, per: 1s}}]}";
  const auto team = [](const char* name, const char* filter) {
    return yaml("routes: [{name: $1, match: {prefix: /a}, respond: {}, filters: [$2]}]", name, filter);
  };
  EXPECT_THAT(fenced("prefixes: /a", "consumers: {me: {api_keys: k}}"),
              StartsWith("team.yaml:1:1: consumers: cannot be defined"));
  EXPECT_EQ(fenced("prefixes: /a", team("r", "{use: s}"), shared), "");
  for (const std::string& own : {team("r", "{rate_limit: {name: plan, limit: 1, per: 1s}}"),
                                 team("plan", "{rate_limit: {limit: 1, per: 1s}}")})
    EXPECT_THAT(fenced("prefixes: /a", own, shared),
                AllOf(StartsWith("team.yaml:1:"), HasSubstr("\"plan\" is also used at main.yaml:2")));
}

TEST_F(Include, AFileCannotLeaveItsFenceThroughAnotherEntry) {
  folder.write("team.yaml", route_named("a"));
  std::filesystem::create_symlink("team.yaml", folder.path() / "link.yaml");
  EXPECT_THAT(folder.errors("include: [link.yaml, {files: team.yaml, prefixes: /b}]"),
              HasSubstr("with another fence"));
}

}  // namespace
}  // namespace tidegate::test
