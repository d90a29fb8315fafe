#include <gmock/gmock.h>

#include "imported.hpp"
#include "support/tokens.hpp"

namespace tidegate::test {

namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// The route "r" takes every request to the service "s".
Imported kong(const std::string& route_keys, const std::string& rest = "") {
  return Imported(
      "_format_version: '3.0'\nservices: [{name: s, url: 'http://app', routes: [{name: r, paths: [/], " +
      route_keys + "}]}]\n" + rest);
}

routing::SampleRequest with(const std::string& header, const std::string& value) {
  return {.url = "/", .headers = {{header, value}}};
}

const std::string passes = "r s app /";
const std::string consumers = R"(consumers:
- {username: ann, keyauth_credentials: [{key: ann-key}], acls: [{group: staff}], basicauth_credentials: [{username: a.n, password: open-sesame}]}
- {username: bob, keyauth_credentials: [{key: bob-key}]}
- {username: guest}
)";

TEST(KongImport, APathThatEndsInASlashDoesNotTakeItsRoot) {
  const Imported imported(R"(
      _format_version: "2.1"
      services:
      - {name: rest, url: "http://rest:3000/", routes: [{name: data, paths: [/rest/v1/]}, {name: old, paths: ['/u/(\d+)$'], strip_path: false}]}
      - {name: v1, url: "https://v1/s", routes: [{name: joined, paths: [/j], path_handling: v1}]}
      )");
  EXPECT_EQ(imported.fate("/rest/v1"), "none 404");
  EXPECT_EQ(imported.fate("/rest/v1/x?a=b"), "data rest rest:3000 /x?a=b");
  EXPECT_EQ(imported.fate("/u/7"), "old rest rest:3000 /u/7");
  EXPECT_EQ(imported.fate("/jx"), "joined v1 v1 /sx");
}

TEST(KongImport, SecretsBecomeHashesOrVariables) {
  const Imported imported = kong(
      "plugins: [{name: key-auth}, {name: request-transformer, config: {add: {headers: "
      "['Authorization:Bearer hush']}}}]",
      consumers +
          R"(- {username: eve, keyauth_credentials: [{key: $EVE_KEY}, {key: "${{ env "DECK_KEY" }}"}, {key: "{vault://env/eve-too}"}], jwt_secrets: [{key: eve, secret: whisper}]})");
  for (const char* secret : {"ann-key", "open-sesame", "hush", "whisper"})
    EXPECT_THAT(imported.result.config + imported.report, Not(HasSubstr(secret)));
  EXPECT_THAT(imported.result.config, HasSubstr("api_keys: ['${EVE_KEY}', '${DECK_KEY}', '${EVE_TOO}']"));
  EXPECT_EQ(imported.fate(with("apikey", "ann-key")), passes);
  EXPECT_EQ(imported.fate("/?apikey=bob-key"), passes + "?apikey=bob-key");
  EXPECT_EQ(imported.fate(with("apikey", "$EVE_KEY")), "r 401");
  EXPECT_TRUE(imported.result.is_whole());
}

TEST(KongImport, APasswordIsCheckedUnderItsOwnUserName) {
  const Imported imported = kong("plugins: [{name: basic-auth}]", consumers);
  EXPECT_EQ(imported.fate(with("Authorization", "Basic " + base64("a.n:open-sesame"))), passes);
  EXPECT_EQ(imported.fate(with("Authorization", "Basic " + base64("ann:open-sesame"))), "r 401");
  EXPECT_THAT(kong("", consumers + "_transform: false").report,
              HasSubstr("left out: a password that Kong has hashed"));
}

TEST(KongImport, ATokenIsCheckedWithItsConsumersKey) {
  const RsaSigner signer("any");
  std::string pem = signer.public_pem();
  for (std::size_t at = 0; (at = pem.find('\n')) != std::string::npos;) pem.replace(at, 1, "\\n");
  const Imported imported = kong("plugins: [{name: jwt, config: {claims_to_verify: [exp]}}]",
                                 "consumers: [{username: ann}]\njwt_secrets: [{consumer: ann, key: app, "
                                 "algorithm: RS256, rsa_public_key: \"" +
                                     pem + "\"}]");
  EXPECT_EQ(imported.fate(with("Authorization", "Bearer " + signer.token(claims({{"iss", "app"}})))), passes);
  EXPECT_EQ(imported.fate(with("Authorization", "Bearer " + signer.token({{"iss", "app"}}))), "r 401");
  EXPECT_EQ(imported.fate(with("Authorization", "Bearer " + signer.token(claims({{"iss", "other"}})))),
            "r 401");
}

TEST(KongImport, AnAclAllowsOrDenies) {
  for (const std::string list : {"allow", "whitelist", "deny"}) {
    const Imported imported =
        kong("plugins: [{name: key-auth}, {name: acl, config: {" + list + ": [staff]}}]", consumers);
    EXPECT_EQ(imported.fate(with("apikey", list == "deny" ? "bob-key" : "ann-key")), passes);
    EXPECT_EQ(imported.fate(with("apikey", list == "deny" ? "ann-key" : "bob-key")), "r 403");
  }
  EXPECT_EQ(kong("plugins: [{name: acl, config: {deny: [staff]}}]").fate("/"), "r 501");
}

TEST(KongImport, AnAnonymousConsumerMakesCredentialsOptionalUnlessItIsTerminated) {
  const std::string either =
      "plugins: [{name: key-auth, config: {anonymous: guest}}, {name: basic-auth, config: {anonymous: "
      "guest}}]";
  EXPECT_EQ(kong(either, consumers).fate("/"), passes);
  const Imported strict = kong(either, consumers +
                                           "plugins: [{name: request-termination, consumer: guest}, {name: "
                                           "request-termination, consumer: bob}]");
  EXPECT_EQ(strict.fate("/"), "r 401");
  EXPECT_EQ(strict.fate(with("apikey", "ann-key")), passes);
  EXPECT_EQ(strict.fate(with("apikey", "bob-key")), "r 403");
}

TEST(KongImport, TheMostSpecificEnabledInstanceReplacesTheOthers) {
  const auto status_with = [](const std::string& plugins) {
    return kong("id: r-1", "plugins: [" + plugins + "]").fate("/");
  };
  const auto ending = [](int status, const std::string& keys) {
    return fmt::format("{{name: request-termination, config: {{status_code: {}}}, {}}}, ", status, keys);
  };
  EXPECT_EQ(status_with(ending(401, "") + ending(402, "service: s")), "r 402");
  EXPECT_EQ(status_with(ending(403, "route: {id: r-1}") + ending(402, "service: {name: s}")), "r 403");
  EXPECT_EQ(status_with(ending(403, "route: r") + ending(404, "route: r, service: s")), "r 404");
  EXPECT_EQ(status_with(ending(401, "") + ending(403, "route: r, enabled: false")), "r 401");
}

TEST(KongImport, ConsumersAndGroupsGetTheirOwnLimits) {
  const Imported imported = kong("plugins: [{name: key-auth}]", consumers + R"(consumer_groups:
- {name: gold, consumers: [{username: bob}], plugins: [{name: rate-limiting, config: {minute: 50}}]}
plugins:
- {name: rate-limiting, service: s, config: {minute: 5, day: 100, policy: redis, redis: {host: cache, password: hush}, fault_tolerant: false}}
- {name: rate-limiting, consumer: ann, config: {minute: 9}})");
  EXPECT_THAT(imported.result.config,
              AllOf(HasSubstr("name: s-1m"), HasSubstr("overrides: {ann: 9}"), HasSubstr("plans: {gold: 50}"),
                    HasSubstr("overrides: {ann: unlimited}"), HasSubstr("name: global-1m"),
                    HasSubstr("per: day"), HasSubstr("on_store_error: deny"),
                    HasSubstr("url: redis://cache:6379/0"), HasSubstr("plan: gold")));
  EXPECT_TRUE(imported.result.is_whole()) << imported.report;
}

TEST(KongImport, WhatMayGuardARouteClosesIt) {
  for (const char* keys :
       {"plugins: [{name: home-made}]", "plugins: [{name: key-auth, config: {new_check: strict}}]",
        "snis: [a.test]",
        "plugins: [{name: ip-restriction, config: {allow: [127.0.0.1], denny: [10.0.0.1]}}]",
        "sorces: [{ip: 10.0.0.1}]", "plugins: [{name: request-termination, config: {trigger: x}}]",
        "plugins: [{name: request-transformer, config: {http_method: GET}}]",
        "plugins: [{name: request-transformer, config: {add: {headers: ['X-A:$(os.time())']}}}]"})
    EXPECT_EQ(kong(keys).fate("/"), "r 501") << keys;
  EXPECT_EQ(kong("", "plugins: [{name: opa}]").fate("/"), "r 501");
  EXPECT_EQ(kong("", "plugins: [{condition: x, name: opa}]").fate("/"), "r 501");
  EXPECT_EQ(
      kong("plugins: [{name: jwt}]", "plugins: [{name: jwt, config: {secret_is_base64: true}}]").fate("/"),
      "r 501");
  EXPECT_EQ(kong("plugins: [{name: key-auth, enabled: ${{ env \"DECK_ON\" }}}]").fate("/"), "r 401");
  EXPECT_EQ(kong("plugins: [{name: key-auth}]",
                 consumers + "plugins: [{name: ip-restriction, consumer: ann, config: {allow: [10.0.0.1]}}]")
                .fate("/"),
            "r 501");

  const Imported logged = kong("plugins: [{name: http-log}]");
  EXPECT_EQ(logged.fate("/"), passes);
  EXPECT_THAT(logged.report, HasSubstr("2: left out: the plugin http-log"));
}

TEST(KongImport, ARouteForHttpsTurnsPlainRequestsAway) {
  EXPECT_EQ(kong("protocols: [https]").fate("/"), "r-http 426");
  EXPECT_EQ(kong("protocols: [https]").fate("https://gateway.test/"), passes);
  EXPECT_EQ(kong("protocols: [https], https_redirect_status_code: 302").fate("/"), "r-http 302");
  EXPECT_EQ(kong("protocols: [grpc]").fate("/"), "r-http 415");
  EXPECT_EQ(kong("protocols: [grpc]").fate(with("Content-Type", "application/grpc")), passes);
}

TEST(KongImport, TransformersEditAfterTheKeyIsRead) {
  const Imported imported(R"--(
      _format_version: "3.0"
      consumers: [{username: ann, keyauth_credentials: [{key: k}]}]
      services:
      - name: s
        url: http://app
        routes: [{name: r, paths: ['~/u/(?<id>\d+)']}]
        plugins:
        - {name: key-auth}
        - name: request-transformer
          config:
            remove: {querystring: [apikey]}
            rename: {querystring: ["a:b"]}
            replace: {uri: "/users/$(uri_captures['id'])", querystring: ["c:new", "absent:x"], headers: ["host:inner"]}
            add: {querystring: ["c:other", "d:$(headers.x_d)"]}
      )--");
  EXPECT_EQ(imported.fate({.url = "/u/7?apikey=k&a=1&c=2", .headers = {{"X-D", "4"}}}),
            "r s inner /users/7?b=1&c=new&d=4");
}

TEST(KongImport, ATemplateReadsAHeaderThatItsPluginRemoves) {
  const Imported imported = kong(
      "plugins: [{name: request-transformer, config: {remove: {headers: [x-a]}, add: {querystring: "
      "['a:$(headers.x_a)'], headers: ['x-b:$(headers.x_a)']}}}]");
  EXPECT_EQ(imported.fate(with("X-A", "1")), passes + "?a=1");
  EXPECT_THAT(imported.result.config, HasSubstr("{remove: [x-a], default: {x-b: '{header.x-a}'}}"));
}

TEST(KongImport, TheNewestFormatDecidesWhatIsARegex) {
  const Imported imported(R"(
      _format_version: "3.0"
      upstreams: [{name: pool, host_header: inner, targets: [{target: "a:8080"}]}]
      consumers: [{username: ann, custom_id: bob}, {username: bob}]
      ---
      services: [{name: s, host: pool, routes: [{name: r, strip_path: false, paths: [/c++, /., "~/a|/b"]}]}]
      )");
  EXPECT_EQ(imported.fate("/c++"), "r s inner:8080 /c++");
  EXPECT_EQ(imported.fate("/.git"), "r s inner:8080 /.git");
  EXPECT_EQ(imported.fate("/x/b"), "r-2 s inner:8080 /x/b");
  EXPECT_EQ(imported.fate("/x/a"), "none 404");
}

TEST(KongImport, AnUpstreamBringsItsTargetsAndChecks) {
  const Imported imported(R"(
      _format_version: "3.0"
      _info: {defaults: {route: {strip_path: false}}}
      services: [{name: s, host: pool, read_timeout: 5000, retries: 0, routes: [{name: r, paths: [/a]}]}]
      upstreams:
      - name: pool
        hash_on: header
        hash_on_header: X-User
        targets: [{target: "a:80", weight: 200}, {target: b}, {target: "c:80", weight: 0}]
        healthchecks:
          active: {http_path: /up, healthy: {interval: 3, successes: 2}, unhealthy: {http_failures: 4}}
          passive: {unhealthy: {tcp_failures: 6}}
      plugins: [{name: prometheus}, {name: opentelemetry, config: {endpoint: "http://otel:4318/v1/traces", sampling_rate: 0.07}}]
      )");
  EXPECT_THAT(imported.result.config, AllOf(HasSubstr(R"(  s:
    endpoints: [{address: http://a:80, weight: 2}, http://b:8000]
    balancer: {type: consistent_hash, key: header:X-User}
    health_check: {path: /up, interval: 3s, timeout: 1s, healthy_after: 2, unhealthy_after: 4}
    ejection: {connect_failures: 6}
    timeouts: {connect: 5s, response: 5s}
    retries: off
)"),
                                            HasSubstr("admin:\n"), HasSubstr("  sample: 7\n")));
  EXPECT_EQ(imported.fate("/a"), "r s {endpoint} /a");
}

TEST(KongImport, AnExpressionBecomesARouteForEachAlternative) {
  const Imported imported(R"--(
      _format_version: "3.0"
      services:
      - name: s
        url: http://app
        routes:
        - {name: e, strip_path: false, priority: 1, expression: 'http.method == "GET" && http.path == "/a" || http.path ^= r#"/b"#'}
        - {name: hard, priority: 2, expression: 'http.path ^= "/b/x" && !(http.method == "GET")'}
      )--");
  EXPECT_EQ(imported.fate("/a"), "e s app /a");
  EXPECT_EQ(imported.fate("/bb"), "e-2 s app /bb");
  EXPECT_EQ(imported.fate({.url = "/bb", .method = "POST"}), "none 404");
  EXPECT_EQ(imported.fate("/b/x"), "hard 501");
}

}  // namespace

}  // namespace tidegate::test
