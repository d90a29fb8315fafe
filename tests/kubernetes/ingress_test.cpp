#include <boost/json.hpp>
#include <fmt/format.h>

#include "cluster.hpp"

namespace tidegate::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ClusterIngress : public Cluster {
 protected:
  static std::string path(std::string_view text, std::string_view type, std::string_view service) {
    return fmt::format(
        "{{path: '{}', pathType: {}, backend: {{service: {{name: {}, port: {{name: web}}}}}}}}", text, type,
        service);
  }
  static std::string rule(std::string_view host, std::string_view paths) {
    return fmt::format("rules: [{{host: '{}', http: {{paths: [{}]}}}}]", host, paths);
  }

  void put_ingress(std::string_view spec, const config::Named<std::string>& annotations = {},
                   std::string_view key = "shop/i") {
    std::string listed;
    for (const auto& [name, value] : annotations)
      listed += fmt::format("nginx.ingress.kubernetes.io/{}: '{}',", name, value);
    put(Kind::ingress, key, fmt::format("{{ingressClassName: tidegate, {}}}", spec),
        fmt::format("{{annotations: {{{}}}}}", listed));
  }
  boost::json::value annotated(const config::Named<std::string>& annotations) {
    put_ingress(rule("any.test", path("/", "Prefix", "a")), annotations);
    return route("ingress/shop/i/0/0");
  }
  std::vector<std::string> events() {
    std::vector<std::string> reasons;
    for (const auto& warning : translation().statuses.at(ObjectId::of(Kind::ingress, "shop/i")).warnings)
      reasons.push_back(warning.reason);
    return reasons;
  }
};

TEST_F(ClusterIngress, ItsClassIsNamedAnnotatedOrTheDefault) {
  const std::string backend = "defaultBackend: {service: {name: a, port: {number: 80}}}";
  put(Kind::ingress, "shop/i", "{" + backend + "}");
  EXPECT_EQ(answer("/"), "no_route");
  put(Kind::ingress, "shop/i", "{" + backend + "}", "{annotations: {kubernetes.io/ingress.class: tidegate}}");
  EXPECT_EQ(answer("/"), "shop/a:80");
  put(Kind::ingress_class, "tidegate", "{}",
      "{annotations: {ingressclass.kubernetes.io/is-default-class: 'true'}}");
  put(Kind::ingress, "shop/i", "{" + backend + "}");
  EXPECT_EQ(answer("/"), "shop/a:80");
  put(Kind::ingress, "shop/i", "{ingressClassName: nginx, " + backend + "}");
  EXPECT_EQ(answer("/"), "no_route");
}

TEST_F(ClusterIngress, PathTypesAndTheDefaultBackend) {
  configure("kubernetes: {publish: {addresses: [192.0.2.1, gw.test]}}");
  put_ingress(rule("any.test", path("/a/", "Prefix", "a") + "," + path("/a", "Exact", "b") + "," +
                                   path("/im", "ImplementationSpecific", "b")) +
              ", defaultBackend: {service: {name: c, port: {number: 80}}}");
  EXPECT_EQ(answer("/a"), "shop/b:80");
  EXPECT_EQ(answer("/a/"), "shop/a:80");
  EXPECT_EQ(answer("/ab"), "shop/c:80");
  EXPECT_EQ(answer("/images"), "shop/b:80");
  EXPECT_EQ(answer("http://other.test/"), "no_route");
  EXPECT_EQ(status(Kind::ingress, "shop/i"),
            json_of_yaml("{loadBalancer: {ingress: [{ip: 192.0.2.1}, {hostname: gw.test}]}}"));
}

TEST_F(ClusterIngress, AWildcardIsOneLabel) {
  put_ingress(rule("*.a.test", path("/", "Prefix", "a")));
  EXPECT_EQ(answer("http://X.a.test:80/"), "shop/a:80");
  EXPECT_EQ(answer("http://x.y.a.test/"), "no_route");
  EXPECT_EQ(answer("http://a.test/"), "no_route");
}

TEST_F(ClusterIngress, RegexesRewriteAndTheLongestPathWins) {
  put_ingress(
      rule("any.test", path("/api(/|$)(.*)", "ImplementationSpecific", "a") + "," + path("/", "Prefix", "b")),
      {{"rewrite-target", "/v1/$2"}});
  put_ingress(rule("any.test", path("/static.files", "Prefix", "c")), {}, "shop/plain");
  EXPECT_EQ(explain("/API/orders?x=1").target, "/v1/orders?x=1");
  EXPECT_EQ(explain("/api").target, "/v1/");
  EXPECT_EQ(answer("/apix"), "shop/b:80");
  EXPECT_EQ(answer("/static.files/x"), "shop/c:80");
  EXPECT_EQ(answer("/staticxfiles"), "shop/b:80");
}

TEST_F(ClusterIngress, AHostWithACertificateRedirectsAllOfItsNamespacesPathsButAChallenge) {
  put_secret("shop/cert", local_identity());
  const std::string spec =
      rule("any.test", path("/", "Prefix", "a")) + ", tls: [{hosts: [any.test], secretName: cert}]";
  put_ingress(spec, {{"rewrite-target", "/inner"}});
  put_ingress(
      rule("any.test", path("/.well-known/acme-challenge/x", "Exact", "b") + "," + path("/c", "Prefix", "c")),
      {}, "shop/second");
  EXPECT_THAT(answer("/x?q"), testing::MatchesRegex("308.* https://any.test/x.q"));
  EXPECT_THAT(answer("/c"), HasSubstr("https://any.test/c"));
  EXPECT_EQ(answer("https://any.test/"), "shop/a:80");
  EXPECT_EQ(answer("/.well-known/acme-challenge/x"), "shop/b:80");
  put_ingress(spec, {{"ssl-redirect", "false"}});
  EXPECT_EQ(answer("/"), "shop/a:80");
}

TEST_F(ClusterIngress, PastTheBoundOnTlsHostsTheFirstKeepTheirCertificateAndNoneIsServedInTheClear) {
  put_secret("shop/cert", local_identity());
  std::string hosts = "any.test";
  for (int number = 1; number < 1024; ++number) hosts += fmt::format(", h{}.test", number);
  const std::string rules = rule("any.test", path("/", "Prefix", "a"));
  put_ingress(rules + ", tls: [{hosts: [" + hosts + ", last.test], secretName: cert}]");
  EXPECT_EQ(answer("https://any.test/"), "shop/a:80");
  EXPECT_THAT(events(), ElementsAre("InvalidReference"));

  put_ingress(rule("last.test", path("/", "Prefix", "a")) + ", tls: [{hosts: [" + hosts +
              "], secretName: cert}, {hosts: [last.test], secretName: cert}]");
  EXPECT_THAT(answer("http://last.test/"), testing::StartsWith("308"));
}

TEST_F(ClusterIngress, AnnotationsBecomeTheFilesOwnWords) {
  EXPECT_EQ(annotated({{"proxy-body-size", "8M"}}).at_pointer("/filters/0/max_body/size"), "8MiB");
  EXPECT_FALSE(annotated({{"proxy-body-size", "0"}}).as_object().contains("filters"));
  EXPECT_EQ(
      annotated({{"proxy-connect-timeout", "3"}, {"proxy-read-timeout", "20s"}, {"proxy-send-timeout", "30"}})
          .at("timeouts"),
      json_of_yaml("{connect: 3s, response: 20s, idle: 30s}"));
  EXPECT_EQ(annotated({{"limit-rps", "4"}}).at_pointer("/filters/0/rate_limit/burst"), 20);
  EXPECT_EQ(annotated({{"limit-connections", "4"}}).at_pointer("/filters/0/concurrency_limit/limit"), 4);
  EXPECT_EQ(annotated({{"enable-cors", "true"}}).at_pointer("/filters/0/cors/credentials"), false);
  EXPECT_EQ(annotated({{"enable-cors", "true"}, {"cors-allow-origin", "https://a.test, https://b.test"}})
                .at_pointer("/filters/0/cors/credentials"),
            true);
  EXPECT_EQ(annotated({{"upstream-vhost", "in.test"}}).at_pointer("/rewrite/host"), "in.test");
  annotated({{"backend-protocol", "GRPCS"},
             {"affinity", "cookie"},
             {"session-cookie-name", "route"},
             {"session-cookie-max-age", "60"}});
  const boost::json::value own = upstream("shop/a:80/ingress/i");
  EXPECT_EQ(own.at("protocol"), "http2");
  EXPECT_EQ(own.at_pointer("/tls/verify"), false);
  EXPECT_EQ(own.at_pointer("/sticky/cookie"), "route");
  EXPECT_EQ(own.at_pointer("/sticky/ttl"), "1m");
  annotated({{"whitelist-source-range", "10.0.0.0/8,\n  192.0.2.1"}});
  EXPECT_EQ(answer("/"), "forbidden");
}

TEST_F(ClusterIngress, AnUnknownAnnotationGetsAnEventAndClosesIfItMayRestrict) {
  annotated({{"proxy-buffering", "off"}});
  EXPECT_EQ(answer("/"), "shop/a:80");
  EXPECT_THAT(events(), ElementsAre("UnsupportedAnnotation"));
  for (const auto& annotation : config::Named<std::string>{{"auth-url", "http://auth"},
                                                           {"auth-tls-secret", "x"},
                                                           {"configuration-snippet", "deny all;"},
                                                           {"enable-modsecurity", "true"},
                                                           {"whitelist-source-range", "office"},
                                                           {"whitelist-source-range", ","},
                                                           {"limit-rps", "many"},
                                                           {"ssl-redirect", "maybe"},
                                                           {"rewrite-target", "/$host"}}) {
    annotated({annotation});
    EXPECT_EQ(answer("/"), "invalid_route") << annotation.first;
    EXPECT_THAT(events(), ElementsAre("RouteClosed")) << annotation.first;
  }
  annotated({{"canary", "true"}});
  EXPECT_EQ(answer("/"), "no_route");
}

TEST_F(ClusterIngress, ItCannotGiveACertificateForTheHostOfAnOlderListener) {
  put_secret("bank/cert", local_identity());
  put_secret("shop/cert", local_identity());
  put_gateway("bank/g",
              "{name: s, port: 443, protocol: HTTPS, hostname: '*.bank.test', tls: {certificateRefs: [{name: "
              "cert}]}}");
  put_ingress("tls: [{hosts: [www.bank.test], secretName: cert}]");
  const auto& named = *translation().config->options.listeners.back()->tls.value().named;
  EXPECT_EQ(named.find("www.bank.test"), named.find("other.bank.test"));
  EXPECT_THAT(events(), ElementsAre("HostnameConflict"));
}

TEST_F(ClusterIngress, ItsFaultIsWhatClosesIt) {
  annotated({{"proxy-buffering", "off"}, {"auth-url", "http://auth"}, {"server-snippet", "deny all;"}});
  EXPECT_THAT(fault(Kind::ingress, "shop/i"),
              testing::AllOf(HasSubstr("auth-url"), HasSubstr("server-snippet")));
  put_ingress(rule("any.test", path("/", "Prefix", "absent")), {{"proxy-buffering", "off"}});
  EXPECT_EQ(fault(Kind::ingress, "shop/i"), "there is no Service shop/absent");
}

TEST_F(ClusterIngress, AMissingServiceOrSecretGetsAnEvent) {
  put_ingress(rule("any.test", path("/", "Prefix", "absent")) +
              ", tls: [{hosts: [other.test], secretName: absent}]");
  EXPECT_EQ(answer("/"), "invalid_route");
  EXPECT_THAT(events(), ElementsAre("InvalidReference", "InvalidReference"));
}

TEST_F(ClusterIngress, DoesNotRedirectToAPortThatIsNotBound) {
  put_ingress(rule("any.test", path("/", "Prefix", "a")) + ", tls: [{hosts: [any.test], secretName: cert}]");
  EXPECT_EQ(answer("/"), "invalid_route");
  put_secret("shop/cert", local_identity());
  EXPECT_THAT(answer("/"), HasSubstr("https://any.test/"));
}

}  // namespace
}  // namespace tidegate::test
