#include <boost/json.hpp>
#include <fmt/format.h>

#include "cluster.hpp"
#include "support/files.hpp"
#include "tidegate/base/random.hpp"

namespace tidegate::test {
namespace {

namespace json = boost::json;
using testing::HasSubstr;

class ClusterPolicy : public Cluster {
 protected:
  ClusterPolicy() {
    put_route("shop/r",
              "{name: one, matches: [{path: {value: /one}}], backendRefs: [{name: a, port: 80}]}, {name: "
              "two, matches: [{path: {value: /two}}], backendRefs: [{name: b, port: 80}]}");
    put_route("shop/other", "{backendRefs: [{name: a, port: 80}]}");
    put(Kind::service, "bank/vault", "{ports: [{port: 80}]}");
  }

  void put_policy(std::string_view keys, std::string_view target = "kind: HTTPRoute, name: r",
                  std::string_view key = "shop/p") {
    put(Kind::traffic_policy, key, fmt::format("{{targetRefs: [{{{}}}], {}}}", target, keys));
  }
  std::string accepted(std::string_view key = "shop/p") {
    return verdict(Kind::traffic_policy, key, "Accepted", "/ancestors/0");
  }
};

TEST_F(ClusterPolicy, SaysSoIfNoTargetIsServed) {
  put(Kind::ingress, "shop/old", "{ingressClassName: nginx}");
  put_policy("breaker: off", "group: networking.k8s.io, kind: Ingress, name: old");
  EXPECT_EQ(accepted(), "True TargetNotServed");
}

TEST_F(ClusterPolicy, ARoutesRulesShareItsLimitsAndGuards) {
  put_policy(
      "filters: {rate_limit: {limit: 5, per: 1m}}, retries: {max: 3}, breaker: {min_requests: 7}, bulkhead: "
      "{max_concurrent: 9}, fallback: {upstream: c}");
  EXPECT_EQ(accepted(), "True Accepted");
  EXPECT_EQ(status(Kind::traffic_policy, "shop/p").at_pointer("/ancestors/0/ancestorRef/name"), "main");
  EXPECT_EQ(explain("/one").filters.at(0).limit, "shop/p/httproute/r");
  EXPECT_EQ(explain("/two").filters.at(0).limit, "shop/p/httproute/r");
  EXPECT_EQ(explain("/two").filters.at(0).file, "TrafficPolicy shop/p");
  EXPECT_TRUE(explain("/").filters.empty());
  EXPECT_EQ(route("httproute/shop/r/0/0").at_pointer("/fallback/upstream"), "shop/c:80");
  EXPECT_EQ(route("httproute/shop/r/0/0").at_pointer("/retries/max"), 3);
  const auto& routes = translation().config->routes;
  EXPECT_EQ(routes[0]->guards->breaker, routes[1]->guards->breaker);
  EXPECT_EQ(routes[0]->guards->bulkhead, routes[1]->guards->bulkhead);
}

TEST_F(ClusterPolicy, OnAServiceItShapesTheUpstreamAndFiltersEachRuleThatCallsIt) {
  put_policy("balancer: maglev, health_check: {path: /up}, breaker: off, filters: [{max_body: 1KiB}]",
             "kind: Service, name: a");
  EXPECT_EQ(upstream("shop/a:80").at_pointer("/balancer/type"), "maglev");
  EXPECT_EQ(upstream("shop/a:80").at_pointer("/health_check/path"), "/up");
  EXPECT_EQ(upstream("shop/a:80").at("breaker"), "off");
  EXPECT_EQ(explain("/").filters.size(), 1);
  EXPECT_EQ(explain("/two").filters.size(), 0);
}

TEST_F(ClusterPolicy, ARoutesBalancerIsItsOwn) {
  put_policy("balancer: random", "kind: HTTPRoute, name: r, sectionName: one");
  EXPECT_EQ(upstream(answer("/one")).at_pointer("/balancer/type"), "random");
  EXPECT_EQ(answer("/two"), "shop/b:80");
  EXPECT_EQ(upstream(answer("/")).at_pointer("/balancer/type"), "round_robin");
}

TEST_F(ClusterPolicy, TheOlderWinsAKeyAndFiltersAddUp) {
  put_policy("retries: {max: 1}, filters: [{max_body: 1KiB}]");
  put_policy("retries: {max: 2}, filters: [{ip_filter: {deny: [127.0.0.1]}}]", "kind: HTTPRoute, name: r",
             "shop/second");
  put_policy("retries: {max: 3}", "kind: HTTPRoute, name: r", "shop/third");
  put_policy("retries: {max: 4}", "kind: HTTPRoute, name: r, sectionName: two", "shop/rule");
  EXPECT_EQ(route("httproute/shop/r/0/0").at_pointer("/retries/max"), 1);
  EXPECT_EQ(route("httproute/shop/r/1/0").at_pointer("/retries/max"), 4);
  EXPECT_EQ(answer("/one"), "forbidden");
  EXPECT_EQ(accepted("shop/second"), "True Accepted");
  EXPECT_EQ(accepted("shop/third"), "False Conflicted");
}

TEST_F(ClusterPolicy, WhatOnlyTheFileMaySayClosesTheTargetAndNothingElse) {
  const TempDir folder;
  const std::string file = folder.write("key.pem", read_file(authority().ca())).string();
  configure(R"(kubernetes: {}
filters: [{id: mine, cors: {}}, {rate_limit: {name: shop/own, limit: 100, per: 1s}}]
filter_sets: {set: [grpc_web]}
upstreams: {internal: {endpoints: ["127.0.0.1:1"]}})");
  for (const auto& [keys, message] : std::vector<std::pair<std::string, std::string>>{
           {"filters: [{request_headers: {set: {A: '${HOME}'}}}]", "cannot read variables"},
           {"retries: {max: '${N:-1}'}", "retries"},
           {"filters: [{jwt: {public_key: " + file + "}}]", "cannot name a file"},
           {"filters: [{jwt: {jwks_url: 'https://a.shop.svc/', tls: {ca: " + file + "}}}]",
            "cannot name a file"},
           {"filters: [{lua: {code: 'return 1'}}]", "not a filter that a policy may use"},
           {"filters: [LUA]", "not a filter that a policy may use"},
           {"filters: [{use: set}]", "not a filter that a policy may use"},
           {"filters: [{id: mine, grpc_web: {}}]", "no id"},
           {"skip_filters: [mine]", "unknown key"},
           {"upstream: internal", "unknown key"},
           {"filters: [cors]", "would replace"},
           {"filters: [{rate_limit: {name: own, limit: 100, per: 1s}}]", "of its own"},
           {"filters: [{mirror: internal}]", "there is no Service shop/internal"},
           {"fallback: {upstream: bank/vault}", "no ReferenceGrant"},
           {"filters: [{any_of: [api_key, {forward_auth: 'bank/vault:80'}]}]", "no ReferenceGrant"},
           {"filters: [{jwt: {jwks_url: 'http://vault.bank.svc/keys'}}]", "no ReferenceGrant"},
           {"filters: [{jwt: {discover: 'http://192.0.2.1/'}}]", "must lead to a Service"},
           {"filters: [{introspect: {url: 'http://a.shop.svc.example.com/'}}]", "must lead to a Service"},
           {"filters: [{rate_limit: {limit: 1, per: 1s, max_keys: 100000000}}]", "max_keys"},
           {"filters: [{rate_limit: {limit: 1, per: 1s, key: consumer}}]", "needs an auth filter"},
           {"bulkhead: {threads: 200}", "threads"},
           {"balancer: {type: maglev, table_size: 5000011}", "at most"},
           {"health_check: {interval: 1ms}", "at least 1s"},
           {"filters: [{closed: " + std::string(70'000, 'x') + "}]", "larger than 64 KiB"},
       }) {
    put_policy(keys);
    EXPECT_EQ(answer("/one"), "invalid_route") << keys;
    EXPECT_EQ(answer("/"), "shop/a:80") << keys;
    EXPECT_EQ(accepted(), "False Invalid") << keys;
    EXPECT_THAT(fault(Kind::traffic_policy, "shop/p"), HasSubstr(message));
  }
}

TEST_F(ClusterPolicy, AGrantOpensAnotherNamespacesService) {
  put(Kind::reference_grant, "bank/g",
      "{from: [{group: tidegate.dev, kind: TrafficPolicy, namespace: shop}], to: [{group: '', kind: "
      "Service}]}");
  put_policy(
      "filters: [{mirror: bank/vault}, {jwt: {jwks_url: 'http://vault.bank.svc.cluster.local/keys'}}]");
  EXPECT_EQ(accepted(), "True Accepted");
  EXPECT_EQ(route("httproute/shop/r/0/0").at_pointer("/filters/0/mirror/upstream"), "bank/vault:80");

  put_policy("filters: [api_key]", "kind: Service, name: vault", "bank/p");
  EXPECT_THAT(fault(Kind::traffic_policy, "shop/p"), HasSubstr("would skip the filters"));
}

TEST_F(ClusterPolicy, ATargetThatIsMisnamedIsNotLeftOpen) {
  put_policy("filters: [api_key]", "kind: HTTPRoute, name: r, sectionName: typo");
  EXPECT_EQ(answer("/two"), "invalid_route");
  put_policy("filters: [api_key]", "group: networking.k8s.io, kind: HTTPRoute, name: r");
  EXPECT_EQ(answer("/two"), "invalid_route");
  put_policy("filters: [api_key]", "kind: HTTPRoute, name: typo");
  EXPECT_EQ(accepted(), "False TargetNotFound");
}

TEST_F(ClusterPolicy, ItCannotReachARouteOrALimitOfAnotherNamespace) {
  put_policy("filters: [{closed: mine}]", "kind: HTTPRoute, name: r, namespace: shop", "bank/p");
  EXPECT_EQ(answer("/one"), "shop/a:80");
  EXPECT_EQ(accepted("bank/p"), "False Invalid");

  put_route("bank/r", "{matches: [{path: {value: /bank}}], backendRefs: [{name: vault, port: 80}]}");
  put_policy("filters: [{rate_limit: {name: api, limit: 1, per: 1s}}]", "kind: HTTPRoute, name: r", "bank/p");
  put_policy("filters: [{rate_limit: {name: api, limit: 2, per: 1s}}]");
  EXPECT_EQ(explain("/bank").filters.at(0).limit, "bank/api");
  EXPECT_EQ(explain("/one").filters.at(0).limit, "shop/api");
}

void list_values(json::value& value, std::vector<json::value*>& all) {
  all.push_back(&value);
  if (json::object* members = value.if_object()) {
    for (auto& member : *members) list_values(member.value(), all);
  } else if (json::array* items = value.if_array()) {
    for (json::value& item : *items) list_values(item, all);
  }
}

TEST_F(ClusterPolicy, NoValueInATenantsObjectsStopsAnothersRoute) {
  put_route("shop/named",
            "{matches: [{path: {type: Exact, value: /one}}], backendRefs: [{name: a, port: 80}]}",
            "hostnames: [shop.test]");
  put_secret("evil/cert", local_identity());
  put(Kind::service, "evil/s", "{ports: [{name: web, port: 80, appProtocol: x}]}");
  put_gateway("evil/g",
              "{name: h, port: 80, protocol: HTTP, hostname: '*.evil.test', allowedRoutes: {kinds: [{kind: "
              "HTTPRoute}], namespaces: {from: Selector, selector: {matchLabels: {a: b}}}}}, {name: s, port: "
              "443, protocol: HTTPS, tls: {certificateRefs: [{name: cert}]}}",
              "addresses: [{value: 0.0.0.0}]");
  put_route(
      "evil/r",
      R"({name: x, matches: [{path: {value: /evil}, method: GET, headers: [{name: a, value: b}]}], timeouts: {request: 1s},
      filters: [{type: URLRewrite, urlRewrite: {hostname: a, path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}, {type: CORS, cors: {allowOrigins: ["*"], maxAge: 1}},
                {type: RequestMirror, requestMirror: {backendRef: {name: s, port: 80}, fraction: {numerator: 1, denominator: 2}}}],
      backendRefs: [{name: s, port: 80, weight: 1}, {name: t, port: 80}]},
      {filters: [{type: RequestRedirect, requestRedirect: {hostname: a, statusCode: 301}}]})",
      "hostnames: [evil.test]");
  put_policy(
      "filters: [{any_of: [api_key, {forward_auth: s}]}, {rate_limit: {name: a, limit: 1, per: 1s}}, cache], "
      "fallback: {respond: {status: 200}}, balancer: maglev, breaker: {}",
      "kind: HTTPRoute, name: r, sectionName: x", "evil/p");
  put(Kind::backend_tls_policy, "evil/t",
      "{targetRefs: [{kind: Service, name: s}], validation: {hostname: a, wellKnownCACertificates: System}}");
  put(Kind::ingress, "evil/i",
      "{ingressClassName: tidegate, tls: [{hosts: [evil.test], secretName: cert}], rules: [{host: evil.test, "
      "http: {paths: [{path: '/(.*)', pathType: Prefix, backend: {service: {name: s, port: {number: "
      "80}}}}]}}]}",
      "{annotations: {nginx.ingress.kubernetes.io/rewrite-target: /$1, "
      "nginx.ingress.kubernetes.io/proxy-body-size: 1m, nginx.ingress.kubernetes.io/limit-rps: '1'}}");
  const json::array junk =
      json_of_yaml(
          R"([null, "", " ", "*", "$", "${HOME}", "{x}", "/", "\0", "é", -1, 0, 1.5, 9223372036854775807, true, [], {}, [[]], [null], {a: {}}])")
          .as_array();
  std::vector<std::shared_ptr<const kubernetes::Object>> originals;
  for (const auto& [id, object] : objects) {
    if (id.namespace_name == "evil") originals.push_back(object);
  }
  Random random(22);
  for (int round = 0; round < 1500; ++round) {
    const kubernetes::Object& original = *originals[random.below(originals.size())];
    json::value changed = original.whole;
    std::vector<json::value*> values;
    for (const char* member : {"/spec", "/data", "/metadata/annotations"}) {
      json::error_code absent;
      if (json::value* found = changed.find_pointer(member, absent)) list_values(*found, values);
    }
    *values[random.below(values.size())] = junk[random.below(junk.size())];
    put_whole(original.kind, original.key(), changed);
    ASSERT_EQ(answer("http://shop.test/one"), "shop/a:80") << changed;
    put_whole(original.kind, original.key(), original.whole);
  }
}

}  // namespace
}  // namespace tidegate::test
