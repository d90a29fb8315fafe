#include <gmock/gmock.h>

#include "support/config_folder.hpp"

namespace tidegate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string upstream_under(const std::string& defaults, const std::string& own) {
  const auto snapshot = ConfigFolder().snapshot(
      yaml("defaults: {upstream: {$1}}\nupstreams: {u: {endpoints: ['http://a:1'], $2}}", defaults, own));
  return config::to_json(*snapshot->options.upstreams.at(0).second);
}

TEST(UpstreamDefaults, LieUnderEachKeyAtEveryDepth) {
  for (const auto& [defaults, own, meant] : std::vector<std::array<std::string, 3>>{
           {"timeouts: {response: 5s, connect: 1s}", "timeouts: {connect: 2s}",
            "timeouts: {response: 5s, connect: 2s}"},
           {"breaker: {min_requests: 3}", "breaker: off", "breaker: off"},
           {"retries: off", "retries: {max: 3}", "retries: {max: 3}"},
           {"retries: {when: [reset, 503]}", "retries: {when: connect}", "retries: {when: connect}"},
           {"balancer: maglev", "balancer: {key: path}", "balancer: {type: maglev, key: path}"},
           {"balancer: {type: consistent_hash, key: 'cookie:a', set_cookie: true}", "balancer: random",
            "balancer: random"},
           {"health_check: {path: /up, host: a, interval: 1s}", "health_check: {type: tcp}",
            "health_check: {type: tcp, interval: 1s}"},
           {"ejection: {max_duration: 20s}", "ejection: {duration: 30s}",
            "ejection: {duration: 30s, max_duration: 30s}"}})
    EXPECT_EQ(upstream_under(defaults, own), upstream_under("", meant)) << own;
}

TEST(UpstreamDefaults, TlsGivesWayToAnEndpointThatSaysHttp) {
  EXPECT_EQ(
      ConfigFolder().errors("defaults: {upstream: {tls: {}}}\nupstreams: {u: {endpoints: 'http://a:1'}}"),
      "");
}

TEST(UpstreamDefaults, AreAtFaultOnce) {
  EXPECT_THAT(
      ConfigFolder().errors(
          "defaults: {upstream: {balancr: hash}}\nupstreams: {a: {endpoints: 'a:1'}, b: {endpoints: 'b:1'}}"),
      AllOf(StartsWith("main.yaml:1:23: defaults.upstream: unknown key"), Not(HasSubstr("\n"))));
}

TEST(ConfigAsJson, LoadsAgainAsTheSameConfig) {
  const ConfigFolder folder;
  const std::string first = config::to_json(folder
                                                .snapshot(R"(
      log: {access: "off"}
      defaults: {upstream: {balancer: maglev}}
      upstreams: {a: {endpoints: "a:1"}, b: {endpoints: "b:1", balancer: random}}
      filter_sets: {s: [{id: one, max_body: 1}]}
      filters_after: [{id: all, use: s}]
      errors: [{when: [404, no_route], body: "{reason}"}]
      tests: [{request: "http://a/", expect: {route: null, headers: {X-A: null}}}]
      routes:
        - {name: fixed, match: {path: [/a, /b]}, respond: {}}
        - {name: split, split: {a: 1, b: 1}, split_by: ip, upgrades: [], rewrite: {pattern: "(?<x>.*)$", path: "{x}"}})")
                                                ->options);

  const gateway::Loaded again = gateway::load(folder.write("again.json", first));
  ASSERT_EQ(folder.lines(again.errors) + folder.lines(again.warnings), "");
  EXPECT_EQ(config::to_json(again.snapshot->options), first);
}

TEST(ExtensionKeys, AreIgnoredInsideThingsAndStayNamesOutside) {
  const auto snapshot = ConfigFolder().snapshot(R"(
      upstreams: {x-up: {endpoints: "a:1", x-owner: us}}
      consumers: {x-con: {api_keys: k, x-mail: [a]}}
      routes: [{name: r, upstream: x-up, x-ticket: {a: b}}])");
  EXPECT_TRUE(snapshot->upstreams.contains("x-up"));
  EXPECT_EQ(snapshot->options.consumers.at(0).first, "x-con");
}

}  // namespace
}  // namespace tidegate::test
