#include "tidegate/review/diff.hpp"

#include <gmock/gmock.h>

#include "support/config_folder.hpp"

namespace tidegate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class ConfigDiff : public testing::Test {
 protected:
  review::Diff diff(const std::string& before, const std::string& after) const {
    const std::string rest =
        "consumers: {acme: {api_keys: k1}, zeta: {api_keys: k2}}\nupstreams: {a: {endpoints: "
        "['10.0.0.1:80']}, b: {endpoints: ['10.0.0.2:80']}}\n";
    const auto load = [&](const std::string& text) {
      return folder.snapshot(yaml(text) + "\n" + (contains(text, "upstreams:") ? "" : rest));
    };
    return {*load(before), *load(after)};
  }

  /// For one route that gives way to another.
  review::Diff diff_of_matches(const std::string& kept, const std::string& added) const {
    const std::string first = "routes:\n  - {name: old, upstream: a, match: {" + kept + "}}\n";
    return diff(first, first + "  - {name: new, upstream: a, match: {" + added + "}}\n");
  }

  std::string sample_for(const std::string& kept, const std::string& added) const {
    const review::TrafficDiff traffic = diff_of_matches(kept, added).traffic;
    return !traffic.undecided.empty() ? "undecided"
           : traffic.moved.empty()    ? "none"
                                      : traffic.moved.front().sample->text();
  }

  bool weakens(const std::string& before, const std::string& after) const {
    const auto behind = [](const std::string& filters) {
      return "routes: [{name: r, upstream: a, filters: [" + filters + "]}]";
    };
    return diff(behind(before), behind(after)).traffic.may_weaken_auth();
  }

  ConfigFolder folder;
};

TEST_F(ConfigDiff, SaysWhatANewRouteTakesAndThatItNeedsNoCredential) {
  const std::string api =
      "routes:\n  - {name: api, match: {prefix: /api}, filters: [api_key], upstream: a}\n";
  const review::Diff found = diff(api, api + "  - {name: v2, match: {prefix: /api/v2}, upstream: b}\n");

  EXPECT_THAT(folder.lines({found.text()}), StartsWith(yaml(R"(
      Less authentication
        route v2 takes /api/v2/... from route api, and needs no credential
          sample  GET http://example.com/api/v2
          before  needs api_key, and goes to upstream a (main.yaml:2)
          after   needs no credential, and goes to upstream b (main.yaml:3))")));
  EXPECT_TRUE(found.traffic.may_weaken_auth());
}

TEST_F(ConfigDiff, IsEmptyWhenOnlyTheWritingChanges) {
  folder.write("team.yaml",
               "upstreams: {a: {endpoints: ['10.0.0.2:80', '10.0.0.1:80']}}\nroutes: [{name: r, upstream: a, "
               "filters: [{use: s}]}]");
  const review::Diff found = diff(R"(
      upstreams: {a: {endpoints: ["10.0.0.1:80", "10.0.0.2:80"], timeouts: {response: 60s}}}
      routes: [{name: r, upstream: a, filters: [{max_body: 1024}, {rate_limit: {limit: 1, per: 1s}}]}])",
                                  R"(
      # upstreams: are in the team's file
      include: team.yaml
      defaults: {upstream: {timeouts: {response: 1m}}}
      filters: [{id: size, max_body: 1KiB}]
      filter_sets: {s: [{rate_limit: {limit: 1, per: 1s}}]})");

  EXPECT_EQ(found.text(), "Nothing would change.\n");
}

TEST_F(ConfigDiff, ShowsSettingsAndResetsAndNoSecret) {
  const std::string text = R"(
      consumers: {acme: {api_keys: $1}}
      upstreams: {a: {endpoints: ["$2"], timeouts: {response: $3}}}
      filters: [{rate_limit: {name: plan, limit: 5, per: $3}}]
      routes: [{name: r, upstream: a, match: {headers: {X-Token: $1}}}, {name: s, upstream: a}])";
  const review::Diff found =
      diff(yaml(text, "old-secret", "10.0.0.1:80", "5s"), yaml(text, "new-secret", "10.0.0.9:80", "9s"));

  EXPECT_THAT(found.text(),
              AllOf(HasSubstr("~ timeouts.response: 5s -> 9s"), HasSubstr("+ endpoints.10.0.0.9:80"),
                    HasSubstr("route r, route s\n      ~ filters.rate_limit plan.per: 5s -> 9s"),
                    HasSubstr("api_keys: a secret"), HasSubstr("limit plan is reset"),
                    HasSubstr("x-token: <hidden>")));
  EXPECT_THAT(found.text() + json_object([&](JsonWriter& json) { found.write_members(json); }),
              Not(HasSubstr("-secret")));
}

TEST_F(ConfigDiff, ShowsThatFiltersChangePlaces) {
  EXPECT_THAT(diff("routes: [{name: r, upstream: a, filters: [api_key, {mirror: b}]}]",
                   "routes: [{name: r, upstream: a, filters: [{mirror: b}, api_key]}]")
                  .text(),
              HasSubstr(R"(filter order: ["api_key","mirror"] -> ["mirror","api_key"])"));
}

TEST_F(ConfigDiff, FindsASampleInTheNarrowestGap) {
  EXPECT_EQ(sample_for("prefix: /a", R"(regex: '/(a|b)/v[2-9]\.json')"), "GET http://example.com/a/v2.json");
  EXPECT_EQ(sample_for("regex: '/u/[0-9]{3}'", "path: '/u/{id}'"), "GET http://example.com/u/111");
  EXPECT_EQ(sample_for("methods: [GET, POST]", "methods: [POST, PUT], query: {v: {regex: 'b.+'}}"),
            "POST 'http://example.com/?v=bx'");
  EXPECT_EQ(sample_for("hosts: '*.a.test'", "hosts: '*.b.a.test', clients: 10.0.0.0/8"),
            "GET http://x.b.a.test/ --client 10.0.0.1");
  EXPECT_EQ(sample_for("prefix: /", "headers: {X-Forwarded-Proto: https}"), "GET https://example.com/");
  EXPECT_EQ(sample_for("prefix: /", "headers: {Host: 'a.test:81'}"), "GET http://a.test:81/");
}

TEST_F(ConfigDiff, LooksBeyondAscii) {
  const auto guarded = [](const char* match) {
    return yaml("routes: [{name: g, match: {$1}, upstream: a}, {name: open, upstream: a}]", match);
  };
  const auto moved_url = [&](const char* before, const char* after) {
    return diff(guarded(before), guarded(after)).traffic.moved.at(0).sample->url;
  };
  EXPECT_EQ(moved_url("query: {q: {present: true}}", "query: {q: {regex: '.*'}}"),
            "http://example.com/?q=%FF");
  EXPECT_EQ(moved_url("query: {q: {regex: '.*'}}", "query: {q: {regex: '[ -~]*'}}"),
            "http://example.com/?q=%C3%A9");
  EXPECT_THAT(diff(guarded("headers: {X: {present: true}}"), guarded("headers: {X: {regex: '.*'}}"))
                  .traffic.undecided,
              testing::SizeIs(1));
}

TEST_F(ConfigDiff, NamesEveryEntryOfAListAndTheFiltersThatAMoveSkips) {
  const std::string old =
      "routes:\n  - {name: a, match: {prefix: /a}, filters: [{ip_filter: {allow: 10.0.0.0/8}}], upstream: "
      "a}\n";
  EXPECT_THAT(
      diff(old,
           old + "  - {name: b, match: {prefix: [/a/docs, /a/admin]}, rewrite: {prefix: /}, upstream: a}")
          .text(),
      AllOf(HasSubstr("takes /a/docs/..., /a/admin/... from"), HasSubstr("upstream a as /..."),
            HasSubstr("skips   ip_filter")));
}

TEST_F(ConfigDiff, ShowsOnlyTheFilterThatWasPutFirst) {
  const std::string text =
      "routes: [{name: r, upstream: a, match: {methods: [$1]}, filters: [$2 {max_body: 1}, {max_body: 2}]}]";
  const review::Diff found = diff(yaml(text, "GET, PUT", ""), yaml(text, "PUT, GET", "{max_body: 3},"));
  EXPECT_THAT(found.settings.groups.at(0).changes, testing::ElementsAre(review::SettingsDiff::Change{
                                                       "filters.max_body (new)", "", R"({"size":"3B"})"}));
}

TEST_F(ConfigDiff, FollowsAPortToAnotherListener) {
  const std::string text = R"(
      listeners: [{name: outer, address: "$1"}, {name: inner, address: "$2"}]
      routes: [{name: in, match: {listeners: inner}, upstream: a}, {name: out, filters: [api_key], upstream: a}])";
  EXPECT_TRUE(diff(yaml(text, "0.0.0.0:80", "127.0.0.1:81"), yaml(text, "0.0.0.0:8080", ":80"))
                  .traffic.may_weaken_auth());
}

TEST_F(ConfigDiff, ShowsThatAFenceGoes) {
  folder.write("team.yaml", "routes: []");
  EXPECT_THAT(diff("include: [{files: team.yaml, prefixes: /a}]", "include: team.yaml").text(),
              HasSubstr("- prefixes"));
}

TEST_F(ConfigDiff, KnowsWhatMissingSecretsLeaveOpen) {
  const auto diff_without = [&](const std::string& before, const std::string& after) {
    const auto load = [&](const std::string& text) {
      return folder.load(text, config::Secrets::may_be_missing).snapshot;
    };
    return review::Diff(*load(before), *load(after));
  };
  const std::string filtered = "routes: [{name: r, respond: {}, filters: [{ip_filter: {allow: '${$1}'}}]}]";
  EXPECT_THAT(diff_without(yaml(filtered, "NO_A"), yaml(filtered, "NO_B")).text(),
              HasSubstr(R"(allow: ["${NO_A}"] -> ["${NO_B}"])"));

  const std::string guarded =
      "routes:\n  - {name: r, match: {prefix: '${NO_A}'}, filters: [basic_auth], respond: {}}\n";
  EXPECT_TRUE(diff_without(guarded, guarded).empty());
  EXPECT_TRUE(diff_without(guarded, guarded + "  - {name: s, match: {prefix: /a}, respond: {}}")
                  .traffic.may_weaken_auth());

  const std::string tls =
      "listeners: [{address: ':443', tls: {certificates: {cert: no.pem, key: no.key}$1}}]";
  EXPECT_THAT(diff_without(yaml(tls, ", client_ca: ca.pem"), yaml(tls, "")).traffic.opened_listeners,
              testing::ElementsAre(":443"));
}

TEST_F(ConfigDiff, ComparesThousandsOfRoutesThatDifferInOneThing) {
  for (const char* match :
       {"hosts: h$1.test", "path: '/{t}/r$1'", "regex: '/[a-z]+/r$1/.*'", "headers: {X-T: t$1}"}) {
    std::array<std::string, 2> texts = {"routes:\n", "routes:\n"};
    constexpr int count = 1000;
    for (int i = 0; i < count; ++i) {
      for (const int side : {0, 1})
        texts[side] += "- {name: r" + std::to_string(side * count + i) + ", upstream: a, match: {" +
                       yaml(match, i) + "}}\n";
    }
    const review::TrafficDiff traffic = diff(texts[0], texts[1]).traffic;
    EXPECT_TRUE(traffic.is_complete && traffic.undecided.empty()) << match;
    EXPECT_EQ(traffic.moved.size(), count) << match;
  }
}

TEST_F(ConfigDiff, FindsNoneWherePatternsOnlyLookAlike) {
  EXPECT_EQ(sample_for("prefix: /a", "regex: '/ab.*'"), "none");
  EXPECT_EQ(sample_for("regex: '/u/[0-9]+'", "regex: '/u/[a-z]+', methods: GET"), "none");
  EXPECT_EQ(sample_for("regex: '/u/.*'", "regex: '/u/[a-z]+'"), "none");
  EXPECT_EQ(sample_for("prefix: /a", R"(regex: '/a/\.\./b')"), "none");
  EXPECT_EQ(sample_for("prefix: /a", "regex: '/café/.*'"), "none");
}

TEST_F(ConfigDiff, SaysWhereItCannotDecide) {
  for (const char* added :
       {R"(regex: '/a/.*\bx\b.*')", "regex: '/a/café/[0-9]+'", "prefix: /a, headers: {X-Request-Id: '7'}"}) {
    const review::Diff found = diff_of_matches("prefix: /a", added);
    EXPECT_THAT(found.text(), AllOf(HasSubstr("Too hard to decide"),
                                    HasSubstr("route new may take requests from route old")))
        << added;
    EXPECT_TRUE(found.traffic.may_move());
  }
}

TEST_F(ConfigDiff, KnowsThatNothingGetsPastACatchAll) {
  const std::string all = "routes:\n  - {name: all, upstream: a}\n";
  const review::Diff found = diff(all + "  - {name: hard, upstream: a, match: {regex: '/café/.+'}}", all);
  EXPECT_THAT(found.text(),
              AllOf(HasSubstr("all may take requests from route hard"), Not(HasSubstr("no route"))));
}

TEST_F(ConfigDiff, GivesUpOnRegexesThatBlowUp) {
  EXPECT_EQ(sample_for("regex: '/[ab]*a[ab]{40}'", "regex: '/[ab]*a[ab]{40}()'"), "undecided");
}

TEST_F(ConfigDiff, KnowsEachWayToAskLessOfACaller) {
  const std::string jwt = "{jwt: {secret: 0123456789abcdef0123456789abcdef$1}}";
  EXPECT_TRUE(weakens("api_key", ""));
  EXPECT_TRUE(weakens("{forward_auth: b}", ""));
  EXPECT_TRUE(weakens("api_key", "{api_key: {optional: true}}"));
  EXPECT_TRUE(weakens("api_key", "{any_of: [api_key, basic_auth]}"));
  EXPECT_FALSE(weakens("{any_of: [api_key, basic_auth]}", "basic_auth"));
  EXPECT_TRUE(weakens("api_key, {require: {plans: a}}", "api_key, {require: {plans: [a, b]}}"));
  EXPECT_FALSE(weakens("api_key, {require: {plans: a}}", "api_key, {require: {plans: a, groups: b}}"));
  EXPECT_TRUE(weakens("api_key, basic_auth", "basic_auth"));
  EXPECT_TRUE(weakens("{api_key: {allow: acme}}", "api_key"));
  EXPECT_TRUE(weakens(yaml(jwt, ", require: {scope: admin}"), yaml(jwt, "")));
  EXPECT_TRUE(weakens(yaml(jwt, ", issuer: a"), yaml(jwt, ", issuer: [a, b]")));
  EXPECT_FALSE(weakens("{api_key: {allow: [acme, zeta]}}", "{api_key: {allow: acme}}"));
  EXPECT_TRUE(weakens("{jwt: {jwks_url: 'https://a.test/'}}", "{jwt: {jwks_url: 'https://b.test/'}}"));
  EXPECT_FALSE(weakens("", "api_key"));
  EXPECT_FALSE(weakens(yaml(jwt, ""), yaml(jwt, "rotated")));
}

TEST_F(ConfigDiff, SeesAuthGoWithATopLevelFilter) {
  const std::string routes = "routes: [{name: r, upstream: a}]";
  EXPECT_THAT(diff("filters: [api_key]\n" + routes, routes).text(),
              HasSubstr("route r now has no api_key, and needs no credential"));
}

}  // namespace
}  // namespace tidegate::test
