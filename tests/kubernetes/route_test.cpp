#include <boost/json.hpp>
#include <fmt/format.h>

#include "cluster.hpp"
#include "support/files.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

class ClusterRoute : public Cluster {
 protected:
  static std::string to(std::string_view service, std::string_view matches = "",
                        std::string_view filters = "") {
    return fmt::format("{{matches: [{}], filters: [{}], backendRefs: [{{name: {}, port: 80}}]}}", matches,
                       filters, service);
  }
  boost::json::value first_route() { return route("httproute/shop/r/0/0"); }
  void put_tls_policy(std::string_view key, std::string_view target, std::string_view validation) {
    put(Kind::backend_tls_policy, key,
        fmt::format("{{targetRefs: [{{group: '', kind: Service, {}}}], validation: {{{}}}}}", target,
                    validation));
  }
  std::string tls_verdict(std::string_view key, std::string_view type = "Accepted") {
    return verdict(Kind::backend_tls_policy, key, type, "/ancestors/0");
  }
};

TEST_F(ClusterRoute, ARouteNamesItsObjectAndFollowsItsServicesPortByName) {
  put_route("shop/r", to("a"));
  const gateway::Explanation found = explain("/");
  EXPECT_EQ(found.route, "httproute/shop/r/0/0");
  EXPECT_EQ(found.file, "HTTPRoute shop/r");
  EXPECT_EQ(found.discovery, "kubernetes shop/a port web");
  EXPECT_EQ(status(Kind::http_route, "shop/r").at_pointer("/parents/0/parentRef"),
            json_of_yaml("{group: gateway.networking.k8s.io, kind: Gateway, name: main, namespace: edge}"));
}

TEST_F(ClusterRoute, MatchesRankByPathMethodHeadersAndQuery) {
  put_route("shop/r",
            to("a", "{path: {value: /v}}") + "," +
                to("b",
                   "{path: {type: Exact, value: /v}}, {path: {value: /v/long/}}, {path: {value: /v}, method: "
                   "PUT}") +
                "," +
                to("c", R"({path: {value: /v}, headers: [{name: K, value: one}, {name: k, value: ignored}]},
                                     {path: {value: /v}, queryParams: [{name: q, type: RegularExpression, value: "a+"}]},
                                     {path: {type: RegularExpression, value: "/n/[0-9]+"}})"));
  EXPECT_EQ(answer("/v/x"), "shop/a:80");
  EXPECT_EQ(answer("/vx"), "no_route");
  EXPECT_EQ(answer("/V"), "no_route");
  EXPECT_EQ(answer("/v"), "shop/b:80");
  EXPECT_EQ(answer("/v/long"), "shop/b:80");
  EXPECT_EQ(answer("/v/x", {{"k", "one"}}, "PUT"), "shop/b:80");
  EXPECT_EQ(answer("/v/x", {{"k", "one"}}), "shop/c:80");
  EXPECT_EQ(answer("/v/x?q=aa"), "shop/c:80");
  EXPECT_EQ(answer("/v/x?q=ab"), "shop/a:80");
  EXPECT_EQ(answer("/n/12"), "shop/c:80");
}

TEST_F(ClusterRoute, OfTwoThatMatchAlikeTheOlderWins) {
  put_route("shop/z", to("a"));
  put_route("shop/a", to("b"));
  EXPECT_EQ(answer("/"), "shop/a:80");
  remove(Kind::http_route, "shop/z");
  EXPECT_EQ(answer("/"), "shop/b:80");
}

TEST_F(ClusterRoute, ABackendThatLeadsNowhereAnswers500) {
  put(Kind::service, "other/a", "{ports: [{port: 80}]}");
  put(Kind::service, "shop/alias", "{type: ExternalName, ports: [{port: 80}]}");
  for (const auto& [backend, reason] :
       {std::pair("{name: absent, port: 80}", "False BackendNotFound"),
        {"{name: a, port: 81}", "False BackendNotFound"},
        {"{name: a, port: 80, kind: Thing, group: x.test}", "False InvalidKind"},
        {"{name: alias, port: 80}", "False InvalidKind"},
        {"{name: a, namespace: other, port: 80}", "False RefNotPermitted"},
        {"{name: absent, namespace: other, port: 80}", "False RefNotPermitted"},
        {"", "True ResolvedRefs"},
        {"{name: a, port: 80, weight: 0}", "True ResolvedRefs"}}) {
    put_route("shop/r", fmt::format("{{backendRefs: [{}]}}, {}", backend, to("b", "{path: {value: /b}}")));
    EXPECT_EQ(answer("/"), "invalid_route") << backend;
    EXPECT_EQ(answer("/b"), "shop/b:80");
    EXPECT_EQ(route_verdict("shop/r"), "True Accepted");
    EXPECT_EQ(route_verdict("shop/r", "ResolvedRefs"), reason) << backend;
  }
  put_route("shop/r", "{backendRefs: [{name: a, namespace: other, port: 80}]}");
  put(Kind::reference_grant, "other/g",
      "{from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: shop}], to: [{group: '', kind: "
      "Service}]}");
  EXPECT_EQ(answer("/"), "other/a:80");
}

TEST_F(ClusterRoute, WeightsSplitAndAnInvalidBackendKeepsItsShare) {
  put_route("shop/r",
            "{backendRefs: [{name: a, port: 80, weight: 4}, {name: b, port: 80}, {name: a, port: 80}, {name: "
            "c, port: 80, weight: 0}, {name: absent, port: 80, weight: 2}]}");
  EXPECT_EQ(first_route().at("split"), json_of_yaml("{'shop/a:80': 5, 'shop/b:80': 1}"));
  EXPECT_EQ(first_route().at_pointer("/filters/0/refusal/percent").to_number<double>(), 25);
}

TEST_F(ClusterRoute, RewritesChangeTheHostAndThePath) {
  const auto target = [&](std::string_view path, const std::string& url) {
    put_route("shop/r",
              to("a", "{path: {value: /old}}",
                 fmt::format("{{type: URLRewrite, urlRewrite: {{hostname: in.test, path: {{{}}}}}}}", path)));
    EXPECT_EQ(explain(url).host, "in.test");
    return explain(url).target;
  };
  EXPECT_EQ(target("type: ReplacePrefixMatch, replacePrefixMatch: /new", "/old/x?q"), "/new/x?q");
  EXPECT_EQ(target("type: ReplacePrefixMatch, replacePrefixMatch: /", "/old/x"), "/x");
  EXPECT_EQ(target("type: ReplacePrefixMatch, replacePrefixMatch: ''", "/old"), "/");
  EXPECT_EQ(target("type: ReplaceFullPath, replaceFullPath: '/{id}'", "/old/x"), "/%7Bid%7D");
}

TEST_F(ClusterRoute, ARedirectKeepsItsListenersPortUnlessItHasAScheme) {
  put_gateway("edge/main",
              "{name: a, port: 80, protocol: HTTP, allowedRoutes: &all {namespaces: {from: All}}}, {name: b, "
              "port: 8080, protocol: HTTP, allowedRoutes: *all}");
  const auto location = [&](std::string_view redirect, std::string url) {
    put_route("shop/r",
              fmt::format("{{filters: [{{type: RequestRedirect, requestRedirect: {{{}}}}}]}}", redirect));
    return answer(std::move(url));
  };
  EXPECT_THAT(location("hostname: new.test", "http://a.test/x"),
              testing::MatchesRegex("302.* http://new.test/x"));
  EXPECT_THAT(location("hostname: new.test", "http://a.test:8080/x"), HasSubstr("http://new.test:8080/x"));
  EXPECT_THAT(location("scheme: https, statusCode: 301", "http://a.test:8080/x"),
              testing::MatchesRegex("301.* https://a.test/x"));
  EXPECT_THAT(location("port: 81, path: {type: ReplaceFullPath, replaceFullPath: /y}", "http://a.test/x"),
              HasSubstr("http://a.test:81/y"));
}

TEST_F(ClusterRoute, FiltersAndTimeoutsBecomeTheFilesOwn) {
  put_route("shop/r",
            R"({timeouts: {request: 5s, backendRequest: 500ms}, backendRefs: [{name: a, port: 80}], filters: [
      {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: A, value: "${HOME}"}, {name: a, value: x}], add: [{name: B, value: b}], remove: [C]}},
      {type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: D, value: d}]}},
      {type: RequestMirror, requestMirror: {backendRef: {name: b, port: 80}, fraction: {numerator: 1, denominator: 4}}},
      {type: RequestMirror, requestMirror: {backendRef: {name: absent, port: 80}}},
      {type: CORS, cors: {allowOrigins: ["https://*"], allowCredentials: true, allowMethods: [PUT]}}]})");
  const boost::json::value made = first_route();
  EXPECT_EQ(made.at_pointer("/filters/0/request_headers"),
            json_of_yaml("{set: {A: '${HOME}'}, add: {B: b}, remove: [C]}"));
  EXPECT_EQ(made.at_pointer("/filters/1/response_headers/set/D"), "d");
  EXPECT_EQ(made.at_pointer("/filters/2/mirror"), json_of_yaml("{upstream: 'shop/b:80', percent: 25}"));
  EXPECT_EQ(made.at_pointer("/filters/3/cors/max_age"), "5s");
  EXPECT_EQ(made.at("timeouts"), json_of_yaml("{response: 5s, total: 5s, attempt: 500ms}"));
  EXPECT_EQ(route_verdict("shop/r", "ResolvedRefs"), "False BackendNotFound");
  EXPECT_EQ(answer("/"), "shop/a:80");

  for (const char* never : {"0s", "99999h"}) {
    put_route("shop/r",
              fmt::format("{{timeouts: {{request: {}}}, backendRefs: [{{name: a, port: 80}}]}}", never));
    EXPECT_EQ(first_route().at_pointer("/timeouts/total"), "off");
  }
}

TEST_F(ClusterRoute, AFilterThatCannotRunClosesItsRule) {
  for (const char* filter :
       {"{type: ExtensionRef, extensionRef: {kind: Auth, name: x}}", "{type: ExternalAuth}",
        "{type: URLRewrite}", "7",
        "{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: 'a b', value: x}]}}",
        R"({type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: a, value: "x\r\ny: z"}]}})"}) {
    put_route("shop/r", to("a") + "," + to("b", "{path: {value: /private}}", filter));
    EXPECT_EQ(answer("/private"), "invalid_route") << filter;
    EXPECT_EQ(answer("/"), "shop/a:80");
    EXPECT_NE(fault(Kind::http_route, "shop/r"), "");
  }
  EXPECT_EQ(route_verdict("shop/r", "PartiallyInvalid"), "True UnsupportedValue");
}

TEST_F(ClusterRoute, AMatchThatIsWrongMatchesNothing) {
  for (const char* match : {"{path: {type: RegularExpression, value: '('}}", "{path: {type: Glob, value: /}}",
                            "{path: /x}", "{path: {value: x}}", "{headers: {a: b}}", "x", "{method: 7}",
                            "{path: {value: /x}}, {path: {type: RegularExpression, value: '('}}",
                            R"({path: {type: RegularExpression, value: '/\pL{50}'}})"}) {
    put_route("shop/r", to("a", match));
    EXPECT_EQ(answer("/x"), "no_route") << match;
    EXPECT_EQ(route_verdict("shop/r"), "False UnsupportedValue") << match;
  }
  put_route("shop/r", to("a"), "hostnames: [7]");
  EXPECT_EQ(answer("/"), "no_route");
}

TEST_F(ClusterRoute, GrpcRoutesMatchByServiceAndMethodOverHttp2) {
  put(Kind::service, "shop/c", "{ports: [{port: 80, appProtocol: kubernetes.io/h2c}]}");
  put(Kind::grpc_route, "shop/r",
      fmt::format(
          "{{parentRefs: [{{name: main, namespace: edge}}], rules: [{}, {}, {}]}}",
          to("a", "{method: {service: p.S}}"),
          to("b", "{method: {service: p.S, method: Get}}, {method: {method: Ping}}"),
          to("c",
             "{method: {type: RegularExpression, service: 'q\\..*'}, headers: [{name: v, value: two}]}")));
  EXPECT_EQ(answer("/p.S/Put"), "shop/a:80/grpc");
  EXPECT_EQ(answer("/p.S/Get"), "shop/b:80/grpc");
  EXPECT_EQ(answer("/r.T/Ping"), "shop/b:80/grpc");
  EXPECT_EQ(answer("/p.S/Ping"), "shop/a:80/grpc");
  EXPECT_EQ(answer("/q.T/Get", {{"v", "two"}}), "shop/c:80");
  EXPECT_EQ(answer("/q.T/Get"), "no_route");
  EXPECT_EQ(upstream("shop/a:80/grpc").at("protocol"), "http2");
  EXPECT_EQ(upstream("shop/c:80").at("protocol"), "http2");
}

TEST_F(ClusterRoute, AGrpcRouteWithoutAMethodTakesOnlyGrpc) {
  put(Kind::grpc_route, "shop/r",
      fmt::format("{{parentRefs: [{{name: main, namespace: edge}}], rules: [{}]}}", to("a")));
  put_route("shop/r", to("b"));
  EXPECT_EQ(answer("/p.S/Get", {{"Content-Type", "application/grpc+proto"}}), "shop/a:80/grpc");
  EXPECT_EQ(answer("/"), "shop/b:80");
}

TEST_F(ClusterRoute, ABackendTlsPolicyForAMisspeltPortLeavesNoneInPlainText) {
  put_route("shop/r", to("a"));
  put_tls_policy("shop/p", "name: a, sectionName: wbe", "hostname: a.test, wellKnownCACertificates: System");
  EXPECT_EQ(answer("/"), "invalid_route");
  EXPECT_EQ(tls_verdict("shop/p"), "False TargetNotFound");
  EXPECT_EQ(route_verdict("shop/r", "ResolvedRefs"), "False InvalidBackendTLSPolicy");
}

TEST_F(ClusterRoute, ABackendTlsPolicyVerifiesOrCloses) {
  put_route("shop/r", to("a"));
  put_tls_policy("shop/p", "name: a",
                 "hostname: a.test, caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}]");
  EXPECT_EQ(answer("/"), "invalid_route");
  EXPECT_EQ(tls_verdict("shop/p"), "False NoValidCACertificate");
  EXPECT_EQ(tls_verdict("shop/p", "ResolvedRefs"), "False InvalidCACertificateRef");
  put_whole(Kind::config_map, "shop/ca", json_of_yaml("{data: {ca.crt: junk}}"));
  EXPECT_EQ(answer("/"), "invalid_route");

  boost::json::object with_authority;
  with_authority["data"].emplace_object()["ca.crt"] = "\xEF\xBB\xBF" + read_file(authority().ca());
  put_whole(Kind::config_map, "shop/ca", with_authority);
  EXPECT_EQ(tls_verdict("shop/p"), "True Accepted");
  EXPECT_EQ(upstream("shop/a:80").at_pointer("/tls/server_name"), "a.test");

  put_tls_policy("shop/late", "name: a", "hostname: late.test, wellKnownCACertificates: System");
  put_tls_policy("shop/port", "name: a, sectionName: web",
                 "hostname: port.test, wellKnownCACertificates: System");
  EXPECT_EQ(tls_verdict("shop/late"), "False Conflicted");
  EXPECT_EQ(upstream("shop/a:80").at_pointer("/tls/server_name"), "port.test");
}

TEST_F(ClusterRoute, TheFilesRoutesWinByAHostOrAPathAndItsCatchAllComesLast) {
  configure(R"(kubernetes: {}
routes:
  - {name: rest, respond: {status: 410}, priority: -5}
  - {name: host, match: {hosts: "*.own.test"}, respond: {status: 201}, priority: -3}
  - {name: path, match: {prefix: /own}, respond: {status: 202}})");
  put_route("shop/r", to("a", "{path: {type: Exact, value: /own/x}}, {path: {value: /shop}}"),
            "hostnames: [x.own.test, any.test]");
  EXPECT_EQ(explain("/own/x").route, "path");
  EXPECT_EQ(explain("http://x.own.test/shop").route, "host");
  EXPECT_EQ(explain("http://x.own.test/own").route, "path");
  EXPECT_EQ(answer("/shop"), "shop/a:80");
  EXPECT_EQ(explain("/other").route, "rest");
}

TEST_F(ClusterRoute, TheFilesFiltersAndDefaultsApplyAndItsNamesAreItsOwn) {
  configure(R"(kubernetes: {}
defaults: {upstream: {timeouts: {connect: 7s}}}
filters: [cors, {ip_filter: {deny: [127.0.0.1]}}]
upstreams: {"shop/b:80": {endpoints: ["127.0.0.1:1"]}})");
  put_route("shop/r", to("a"));
  put_route("shop/clash", to("b"));
  put_route("shop/cors", to("a", "", "{type: CORS, cors: {allowOrigins: ['https://a.test']}}"));
  EXPECT_EQ(answer("/"), "forbidden");
  EXPECT_EQ(upstream("shop/a:80").at_pointer("/timeouts/connect"), "7s");
  EXPECT_THAT(fault(Kind::http_route, "shop/clash"), HasSubstr("of its own"));
  EXPECT_THAT(fault(Kind::http_route, "shop/cors"), HasSubstr("would replace the gateway's own cors"));
}

TEST_F(ClusterRoute, AChangeKeepsTheStateOfWhatStays) {
  put_route("shop/r", to("a"));
  const auto before = translation().config;
  put_route("shop/s", to("b"));
  EXPECT_EQ(translation().config->routes.front()->stats, before->routes.front()->stats);
  EXPECT_EQ(translation().config->options.upstreams.front(), before->options.upstreams.front());
  EXPECT_TRUE(translation().consulted.contains(ObjectId::of(Kind::service, "shop/b")));
  EXPECT_FALSE(translation().consulted.contains(ObjectId::of(Kind::service, "shop/c")));
}

TEST_F(ClusterRoute, AnObjectsRoutesAreBoundedAndLongNamesStayDistinct) {
  std::string matches;
  std::string rules;
  for (int i = 0; i < 64; ++i) matches += fmt::format("{{path: {{value: /{}}}}},", i);
  for (int i = 0; i < 17; ++i) rules += to("a", matches) + ",";
  const std::string key = "shop/" + std::string(253, 'x');
  put_route(key, rules);
  put_route("shop/late", to("b"));
  EXPECT_EQ(translation().config->routes.size(), 1025);
  EXPECT_THAT(fault(Kind::http_route, key), HasSubstr("Dropped Rule 16: it comes to more than 1024 routes"));
  EXPECT_EQ(answer("/"), "shop/b:80");
}

TEST_F(ClusterRoute, APortsNameIsNeverTakenForANumber) {
  put(Kind::service, "shop/a", "{ports: [{name: '80', port: 8080}, {name: '8080', port: 80}]}");
  put_route("shop/r", to("a"));
  EXPECT_EQ(answer("/"), "shop/a:80");
  EXPECT_EQ(explain("/").discovery, "kubernetes shop/a port 80");
}

TEST_F(ClusterRoute, AStarInAPrefixIsLiteral) {
  put_route("shop/r", to("a", "{path: {value: '/p/*'}}"));
  EXPECT_EQ(answer("/p/*/x"), "shop/a:80");
  EXPECT_EQ(answer("/p/x"), "no_route");
}

TEST_F(ClusterRoute, AMaxAgeOfYearsIsServed) {
  put_route("shop/r",
            to("a", "", "{type: CORS, cors: {allowOrigins: ['https://a.test'], maxAge: 63072000}}"));
  EXPECT_EQ(answer("/"), "shop/a:80");
}

}  // namespace
}  // namespace tidegate::test
