#include <boost/json.hpp>
#include <fmt/format.h>

#include "cluster.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

class ClusterGateway : public Cluster {
 protected:
  std::string listener(std::string_view type, int index = 0, std::string_view key = "edge/main") {
    return verdict(Kind::gateway, key, type, fmt::format("/listeners/{}", index));
  }
  boost::json::value attached(int index) {
    return status(Kind::gateway, "edge/main").at("listeners").at(index).at("attachedRoutes");
  }
  void attach(std::string_view key, std::string_view parent, std::string_view backend,
              std::string_view hosts = "") {
    put(Kind::http_route, key,
        fmt::format(
            "{{parentRefs: [{}], hostnames: [{}], rules: [{{backendRefs: [{{name: {}, port: 80}}]}}]}}",
            parent, hosts, backend));
  }
  static std::string https(std::string_view name, std::string_view more, std::string_view reference) {
    return fmt::format("{{name: {}, port: 443, protocol: HTTPS, tls: {{certificateRefs: [{}]}}, {}}}", name,
                       reference, more);
  }
  /// The Secret whose certificate a client gets.
  std::string secret_for(std::string_view host) {
    const net::TlsServerOptions& tls = translation().config->options.listeners.back()->tls.value();
    const auto* found = tls.named->find(host);
    for (const auto& [name, item] : translation().config->state.items()) {
      if (!name.starts_with("certificate ")) continue;
      const auto& kept = static_cast<const net::TlsServerOptions*>(item.state.get())->certificates.front();
      if (kept.context == (found != nullptr ? found->front() : tls.certificates.front().context))
        return kept.cert.path;
    }
    return "";
  }
};

TEST_F(ClusterGateway, OnlyItsOwnClassesAndTheirGatewaysGetAStatus) {
  put(Kind::gateway_class, "other", "{controllerName: example.com/other}");
  put(Kind::gateway, "edge/theirs",
      "{gatewayClassName: other, listeners: [{name: h, port: 81, protocol: HTTP}]}");
  attach("shop/r", "{name: theirs, namespace: edge}", "a");
  EXPECT_EQ(verdict(Kind::gateway_class, "tidegate", "Accepted"), "True Accepted");
  EXPECT_TRUE(status(Kind::gateway_class, "other").is_null());
  EXPECT_TRUE(status(Kind::gateway, "edge/theirs").is_null());
  EXPECT_EQ(status(Kind::http_route, "shop/r"), json_of_yaml("{parents: []}"));
  EXPECT_EQ(translation().config->options.listeners.size(), 1);
}

TEST_F(ClusterGateway, TheClassListsItsFeaturesInOrder) {
  const boost::json::value whole = status(Kind::gateway_class, "tidegate");
  std::vector<std::string_view> names;
  for (const auto& feature : items_at(whole, {"supportedFeatures"}))
    names.push_back(text_at(feature, {"name"}));
  EXPECT_THAT(names, testing::IsSupersetOf({"Gateway", "HTTPRoute", "GRPCRoute", "ReferenceGrant"}));
  EXPECT_TRUE(std::is_sorted(names.begin(), names.end()));
}

TEST_F(ClusterGateway, ParametersAreRefused) {
  put_gateway("edge/own", "{name: h, port: 81, protocol: HTTP}",
              "infrastructure: {parametersRef: {name: p}}");
  EXPECT_EQ(verdict(Kind::gateway, "edge/own", "Accepted"), "False InvalidParameters");
  put(Kind::gateway_class, "tidegate", "{controllerName: tidegate.dev/gateway, parametersRef: {name: p}}");
  EXPECT_EQ(verdict(Kind::gateway_class, "tidegate", "Accepted"), "False InvalidParameters");
  EXPECT_TRUE(translation().config->options.listeners.empty());
}

TEST_F(ClusterGateway, ConditionsCarryTheGeneration) {
  put_gateway("edge/main", "{name: http, port: 81, protocol: HTTP}");
  EXPECT_EQ(status(Kind::gateway, "edge/main").at_pointer("/conditions/0/observedGeneration"), 2);
  EXPECT_EQ(verdict(Kind::gateway, "edge/main", "Programmed"), "True Programmed");
}

TEST_F(ClusterGateway, ListenersOfOneAddressAndPortAreMerged) {
  configure("kubernetes: {port_offset: 8000, publish: {addresses: [gw.example.com, 192.0.2.9]}}");
  put_gateway("shop/same", "{name: h, port: 80, protocol: HTTP}");
  put_gateway("shop/own", "{name: h, port: 81, protocol: HTTP}", "addresses: [{value: 192.0.2.7}]");
  const auto& listeners = translation().config->options.listeners;
  ASSERT_EQ(listeners.size(), 2);
  EXPECT_EQ(listeners[0]->address.text(), "0.0.0.0:8080");
  EXPECT_EQ(listeners[1]->address.text(), "192.0.2.7:8081");
  EXPECT_EQ(status(Kind::gateway, "shop/same").at("addresses"),
            json_of_yaml("[{type: Hostname, value: gw.example.com}, {type: IPAddress, value: 192.0.2.9}]"));
  EXPECT_EQ(status(Kind::gateway, "shop/own").at("addresses"),
            json_of_yaml("[{type: IPAddress, value: 192.0.2.7}]"));
}

TEST_F(ClusterGateway, AnAddressThatCannotBeBoundServesNothing) {
  put_gateway("edge/main", "{name: h, port: 80, protocol: HTTP}", "addresses: [{type: IPAddress}]");
  put_gateway("edge/named", "{name: h, port: 81, protocol: HTTP}",
              "addresses: [{type: Hostname, value: a.test}]");
  EXPECT_TRUE(translation().config->options.listeners.empty());
  EXPECT_EQ(verdict(Kind::gateway, "edge/main", "Accepted"), "True Accepted");
  EXPECT_EQ(verdict(Kind::gateway, "edge/main", "Programmed"), "False AddressNotAssigned");
  EXPECT_EQ(verdict(Kind::gateway, "edge/named", "Accepted"), "False UnsupportedAddress");
}

TEST_F(ClusterGateway, ALoadBalancerIsPublishedOnlyOnceItHasAnAddress) {
  configure("kubernetes: {publish: {service: system/gw}, namespaces: [edge]}");
  put(Kind::service, "system/gw", "{type: LoadBalancer, clusterIP: 198.51.100.1}");
  EXPECT_EQ(status(Kind::gateway, "edge/main").at("addresses"), json_of_yaml("[]"));
  put_whole(
      Kind::service, "system/gw",
      json_of_yaml("{spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}"));
  EXPECT_EQ(status(Kind::gateway, "edge/main").at_pointer("/addresses/0/value"), "192.0.2.1");
}

TEST_F(ClusterGateway, APortThatItsServiceLacksIsAFault) {
  configure("kubernetes: {publish: {service: system/gw}}");
  put(Kind::service, "system/gw", "{ports: [{port: 80}]}");
  EXPECT_EQ(fault(Kind::gateway, "edge/main"), "");
  put(Kind::service, "system/gw", "{ports: [{port: 443}]}");
  put(Kind::ingress, "shop/i", "{ingressClassName: tidegate}");
  EXPECT_EQ(verdict(Kind::gateway, "edge/main", "Programmed"), "True Programmed");
  EXPECT_THAT(fault(Kind::gateway, "edge/main"), testing::EndsWith("Service system/gw has no port 80"));
  EXPECT_THAT(fault(Kind::ingress, "shop/i"), testing::EndsWith("Service system/gw has no port 80"));
}

TEST_F(ClusterGateway, AClassOrParentThatDoesNotExistIsAFaultWithNoStatus) {
  put(Kind::gateway, "shop/g", "{gatewayClassName: other}");
  put(Kind::http_route, "shop/lost", "{parentRefs: [{name: main}]}");
  put(Kind::http_route, "shop/foreign", "{parentRefs: [{name: g}]}");
  EXPECT_EQ(fault(Kind::gateway, "shop/g"), "there is no GatewayClass other");
  EXPECT_EQ(status(Kind::gateway, "shop/g"), json_of_yaml("{}"));
  EXPECT_EQ(fault(Kind::http_route, "shop/lost"), "parentRefs: there is no Gateway shop/main");
  EXPECT_EQ(status(Kind::http_route, "shop/lost"), json_of_yaml("{parents: []}"));
  EXPECT_EQ(fault(Kind::http_route, "shop/foreign"), "");
  put(Kind::gateway_class, "other", "{controllerName: other.test/gateway}");
  EXPECT_FALSE(translation().statuses.contains(ObjectId::of(Kind::gateway, "shop/g")));
}

TEST_F(ClusterGateway, ExplainRefusesAPortWithNoListener) {
  EXPECT_THROW(explain("https://any.test/"), config::Invalid);
}

TEST_F(ClusterGateway, ABadListenerLeavesTheOthersServing) {
  configure("kubernetes: {}\nadmin: {address: \"127.0.0.1:9901\"}");
  bind_failures["0.0.0.0:85"] = "it is in use";
  put_gateway("edge/main", R"(
      {name: good, port: 80, protocol: HTTP},
      {name: tcp, port: 81, protocol: TCP},
      {name: kinds, port: 82, protocol: HTTP, allowedRoutes: {kinds: [{kind: TCPRoute}, {kind: HTTPRoute}]}},
      {name: plain, port: 83, protocol: HTTP}, {name: secure, port: 83, protocol: HTTPS},
      {name: admin, port: 9901, protocol: HTTP},
      {name: taken, port: 85, protocol: HTTP},
      {name: host, port: 80, protocol: HTTP, hostname: "a b"})");
  EXPECT_EQ(verdict(Kind::gateway, "edge/main", "Accepted"), "True ListenersNotValid");
  EXPECT_EQ(listener("Programmed"), "True Programmed");
  EXPECT_EQ(listener("Accepted", 1), "False UnsupportedProtocol");
  EXPECT_EQ(status(Kind::gateway, "edge/main").at_pointer("/listeners/1/supportedKinds"), json_of_yaml("[]"));
  EXPECT_EQ(listener("ResolvedRefs", 2), "False InvalidRouteKinds");
  EXPECT_EQ(status(Kind::gateway, "edge/main").at_pointer("/listeners/2/supportedKinds/0/kind"), "HTTPRoute");
  EXPECT_EQ(listener("Conflicted", 3), "True ProtocolConflict");
  EXPECT_EQ(listener("Conflicted", 4), "True ProtocolConflict");
  EXPECT_EQ(listener("Accepted", 5), "False PortUnavailable");
  EXPECT_EQ(listener("Accepted", 6), "False PortUnavailable");
  EXPECT_EQ(listener("Programmed", 6), "False Invalid");
  EXPECT_EQ(listener("Accepted", 7), "False UnsupportedValue");
}

TEST_F(ClusterGateway, TheOlderGatewayKeepsItsPortAndItsHost) {
  put_gateway("edge/main", "{name: h, port: 443, protocol: HTTP, hostname: a.test}");
  put_secret("shop/cert", local_identity());
  put_gateway("shop/late", https("s", "", "{name: cert}"));
  put_gateway("shop/thief", "{name: h, port: 443, protocol: HTTP, hostname: a.test}");
  put_gateway("shop/narrow", "{name: h, port: 443, protocol: HTTP}", "addresses: [{value: 192.0.2.7}]");
  EXPECT_EQ(listener("Programmed"), "True Programmed");
  EXPECT_EQ(listener("Conflicted", 0, "shop/late"), "True ProtocolConflict");
  EXPECT_EQ(listener("Conflicted", 0, "shop/thief"), "True HostnameConflict");
  EXPECT_EQ(listener("Accepted", 0, "shop/narrow"), "False PortUnavailable");
}

TEST_F(ClusterGateway, TheSocketsAreBounded) {
  for (int i = 1; i <= 256; ++i)
    put_gateway(fmt::format("n{}/g{}", i / 60, i),
                fmt::format("{{name: h, port: {}, protocol: HTTP}}", 1000 + i));
  EXPECT_EQ(listener("Accepted", 0, "n4/g255"), "True Accepted");
  EXPECT_EQ(listener("Accepted", 0, "n4/g256"), "False PortUnavailable");
}

TEST_F(ClusterGateway, OneNamespaceCannotTakeAllSockets) {
  for (int i = 1; i <= 65; ++i)
    put_gateway(fmt::format("shop/g{}", i), fmt::format("{{name: h, port: {}, protocol: HTTP}}", 1000 + i));
  EXPECT_EQ(listener("Accepted", 0, "shop/g64"), "True Accepted");
  EXPECT_EQ(listener("Accepted", 0, "shop/g65"), "False PortUnavailable");
}

TEST_F(ClusterGateway, AListenerWithoutItsCertificateKeepsItsHostFromOtherRoutes) {
  put_secret("shop/cert", local_identity());
  put_gateway("shop/g",
              https("any", "", "{name: cert}") + "," + https("one", "hostname: a.test", "{name: cert}"));
  attach("shop/r", "{name: g, sectionName: any}", "a");
  EXPECT_EQ(listener("OverlappingTLSConfig", 1, "shop/g"), "True OverlappingHostnames");
  put_gateway("shop/g",
              https("any", "", "{name: cert}") + "," + https("one", "hostname: a.test", "{name: absent}"));
  EXPECT_EQ(answer("https://b.test/"), "shop/a:80");
  EXPECT_EQ(answer("https://a.test/"), "no_route");
}

TEST_F(ClusterGateway, ACertificateMustExistBeWholeAndBePermitted) {
  put_secret("shop/cert", local_identity());
  put_secret("edge/mixed", {local_identity().cert, authority().issue({"x.test"}).key});
  for (const char* reference :
       {"{name: absent}", "{name: mixed}", "{name: mixed, kind: ConfigMap}", "{name: mixed, group: x}", ""}) {
    put_gateway("edge/main", https("s", "", reference));
    EXPECT_EQ(listener("ResolvedRefs"), "False InvalidCertificateRef") << reference;
    EXPECT_EQ(listener("Programmed"), "False Invalid");
    EXPECT_TRUE(translation().config->options.listeners.empty());
  }
  put_gateway("edge/main", https("s", "", "{name: cert, namespace: shop}"));
  const auto grant = [&](std::string_view from, std::string_view to) {
    put(Kind::reference_grant, "shop/grant",
        fmt::format("{{from: [{{group: gateway.networking.k8s.io, {}}}], to: [{{group: '', {}}}]}}", from,
                    to));
    return listener("ResolvedRefs");
  };
  EXPECT_EQ(listener("ResolvedRefs"), "False RefNotPermitted");
  EXPECT_EQ(grant("kind: HTTPRoute, namespace: edge", "kind: Secret"), "False RefNotPermitted");
  EXPECT_EQ(grant("kind: Gateway, namespace: other", "kind: Secret"), "False RefNotPermitted");
  EXPECT_EQ(grant("kind: Gateway, namespace: edge", "kind: Service"), "False RefNotPermitted");
  EXPECT_EQ(grant("kind: Gateway, namespace: edge", "kind: Secret, name: other"), "False RefNotPermitted");
  EXPECT_EQ(grant("kind: Gateway, namespace: edge", "kind: Secret, name: cert"), "True ResolvedRefs");
  EXPECT_EQ(grant("kind: Gateway, namespace: edge", "kind: Secret"), "True ResolvedRefs");
  EXPECT_EQ(secret_for("gateway.test"), "Secret shop/cert");
}

TEST_F(ClusterGateway, ACertificateServesOnlyItsListenersHosts) {
  put_secret("edge/wide", authority().issue({"*.a.test"}));
  put_secret("edge/default", authority().issue({"default.test", "x.a.test"}));
  put_secret("shop/forged", authority().issue({"shop.test", "y.a.test", "default.test"}));
  put_gateway("edge/main", https("wide", "hostname: '*.a.test'", "{name: wide}") + "," +
                               https("any", "", "{name: default}"));
  put_gateway("shop/late", https("any", "", "{name: forged}"));
  EXPECT_EQ(secret_for("x.a.test"), "Secret edge/wide");
  EXPECT_EQ(secret_for("y.a.test"), "Secret edge/wide");
  EXPECT_EQ(secret_for("deep.er.a.test"), "Secret edge/wide");
  EXPECT_EQ(secret_for("default.test"), "Secret edge/default");
  EXPECT_EQ(secret_for("shop.test"), "Secret shop/forged");
  EXPECT_EQ(secret_for("unknown.test"), "Secret edge/default");
}

TEST_F(ClusterGateway, AListenerThatShouldCheckClientsIsNotServedWithoutThat) {
  put_secret("edge/cert", local_identity());
  put_gateway("edge/main", https("s", "", "{name: cert}"), "tls: {frontend: {default: {validation: {}}}}");
  EXPECT_THAT(fault(Kind::gateway, "edge/main"), HasSubstr("tls.frontend"));
  EXPECT_TRUE(translation().config->options.listeners.empty());
}

TEST_F(ClusterGateway, ARouteAttachesOnlyWhereItIsAllowed) {
  put(Kind::name_space, "shop", "{}", "{labels: {team: shop, tier: gold}}");
  const auto verdict_with = [&](std::string_view allowed, std::string_view parent = "") {
    put_gateway("edge/main",
                fmt::format("{{name: h, port: 80, protocol: HTTP, allowedRoutes: {{{}}}}}", allowed));
    attach("shop/r", fmt::format("{{name: main, namespace: edge, {}}}", parent), "a");
    const std::string found = route_verdict("shop/r");
    EXPECT_EQ(answer("/"), found == "True Accepted" ? "shop/a:80" : "no_route") << allowed;
    EXPECT_EQ(attached(0), found == "True Accepted" ? 1 : 0);
    EXPECT_EQ(route_verdict("shop/r", "ResolvedRefs"), "True ResolvedRefs");
    return found.substr(found.find(' ') + 1);
  };
  const auto selecting = [&](std::string_view selector) {
    return verdict_with(fmt::format("namespaces: {{from: Selector, selector: {{{}}}}}", selector));
  };
  EXPECT_EQ(verdict_with(""), "NotAllowedByListeners");
  EXPECT_EQ(verdict_with("namespaces: {from: All}, kinds: [{kind: GRPCRoute}]"), "NotAllowedByListeners");
  EXPECT_EQ(verdict_with("namespaces: {from: All}", "sectionName: h, port: 80"), "Accepted");
  EXPECT_EQ(verdict_with("namespaces: {from: All}", "sectionName: other"), "NoMatchingParent");
  EXPECT_EQ(verdict_with("namespaces: {from: All}", "port: 81"), "NoMatchingParent");
  EXPECT_EQ(selecting("matchLabels: {team: shop}"), "Accepted");
  EXPECT_EQ(selecting("matchLabels: {team: other}"), "NotAllowedByListeners");
  EXPECT_EQ(
      selecting(
          "matchExpressions: [{key: tier, operator: In, values: [gold]}, {key: x, operator: DoesNotExist}]"),
      "Accepted");
  EXPECT_EQ(selecting("matchExpressions: [{key: tier, operator: NotIn, values: [gold]}]"),
            "NotAllowedByListeners");
  EXPECT_EQ(selecting("matchExpressions: [{key: x, operator: Exists}]"), "NotAllowedByListeners");
  EXPECT_EQ(selecting("matchLabels: [team]"), "NotAllowedByListeners");
}

TEST_F(ClusterGateway, HostsAreThoseThatRouteAndListenerShare) {
  put_gateway("shop/g",
              "{name: one, port: 81, protocol: HTTP, hostname: very.specific.test}, {name: wild, port: 81, "
              "protocol: HTTP, hostname: '*.wild.test'}");
  attach("shop/wide", "{name: g}", "a", "'*.specific.test', other.test");
  attach("shop/narrow", "{name: g}", "b", "x.y.wild.test, wild.test");
  attach("shop/none", "{name: g}", "c", "nothing.test");
  EXPECT_EQ(answer("http://very.specific.test:81/"), "shop/a:80");
  EXPECT_EQ(answer("http://x.y.wild.test:81/"), "shop/b:80");
  for (const char* host : {"foo.specific.test", "other.test", "wild.test", "z.wild.test", "nothing.test"})
    EXPECT_EQ(answer(fmt::format("http://{}:81/", host)), "no_route") << host;
  EXPECT_EQ(route_verdict("shop/none"), "False NoMatchingListenerHostname");
}

TEST_F(ClusterGateway, ARequestGetsOnlyTheRoutesOfItsNarrowestListener) {
  put_gateway("shop/g",
              "{name: any, port: 81, protocol: HTTP}, {name: wild, port: 81, protocol: HTTP, hostname: "
              "'*.a.test'}, {name: one, port: 81, protocol: HTTP, hostname: x.a.test}");
  attach("shop/any", "{name: g, sectionName: any}", "a");
  attach("shop/wild", "{name: g, sectionName: wild}", "b", "x.a.test, '*.a.test'");
  EXPECT_EQ(answer("http://b.test:81/"), "shop/a:80");
  EXPECT_EQ(answer("http://y.a.test:81/"), "shop/b:80");
  EXPECT_EQ(answer("http://x.a.test:81/"), "no_route");
}

TEST_F(ClusterGateway, ANewerGatewayCannotHideAnotherNamespacesHost) {
  attach("shop/r", "{name: main, namespace: edge}", "a", "shop.test");
  put_gateway(
      "evil/g",
      "{name: any, port: 80, protocol: HTTP}, {name: one, port: 80, protocol: HTTP, hostname: shop.test}");
  EXPECT_EQ(answer("http://shop.test/"), "shop/a:80");
}

TEST_F(ClusterGateway, TheFileChoosesNamespacesAndGateways) {
  put_gateway("shop/g", "{name: h, port: 81, protocol: HTTP}");
  attach("shop/r", "{name: main, namespace: edge}", "a");
  configure("kubernetes: {gateways: [shop/g]}");
  EXPECT_TRUE(status(Kind::gateway, "edge/main").is_null());
  configure("kubernetes: {namespaces: [edge]}");
  EXPECT_TRUE(status(Kind::gateway, "shop/g").is_null());
  EXPECT_EQ(answer("/"), "no_route");
}

}  // namespace
}  // namespace tidegate::test
