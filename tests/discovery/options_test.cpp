#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/config_folder.hpp"
#include "support/yaml.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

TEST(DiscoveryOptions, EachMistakeIsNamed) {
  const auto upstream = [](const std::string& keys) {
    return "upstreams: {app: {" + keys + "}}\nroutes: [{name: all, upstream: app}]\n";
  };
  const auto listed = [&](const std::string& keys) { return upstream("endpoints: a:1, " + keys); };
  const auto block = [](const std::string& keys) { return "routes: []\ndiscovery: {" + keys + "}\n"; };
  const auto route = [](const std::string& keys) {
    return "discovery: {consul: {}, kubernetes: {}}\nroutes: [{name: all, " + keys + "}]\n";
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {upstream("balancer: random"), "\"endpoints\" is required"},
      {listed("discover: {file: a}"), "cannot be combined"},
      {upstream("discover: {}"), "needs one of kubernetes"},
      {upstream("discover: {consul: a}"), "needs discovery.consul"},
      {upstream("discover: {kubernetes: orders}"), "NAMESPACE/SERVICE"},
      {upstream("discover: {kubernetes: a/../b}"), "no Kubernetes name"},
      {upstream("discover: {srv: a, port: 80}"), "applies only to kubernetes"},
      {upstream("discover: {file: a, tags: x}"), "applies only to consul"},
      {listed("balancer: {type: maglev, table_size: 1000}"), "a prime, such as 1009"},
      {listed("balancer: {table_size: 1009}"), "applies only to maglev"},
      {listed("sticky: {cookie: \"a b\"}"), "no cookie name"},
      {listed("sticky: true"), "takes a cookie's name"},
      {listed("retries: {hedge: p99}"), "takes off, p95 or a duration"},
      {listed("retries: {backoff: {base: 2s, max: 1s}}"), "shorter than base"},
      {block("kubernetes: {context: a}"), "needs \"kubeconfig\""},
      {block("consul: {tls: {}}"), "no effect without an https:// URL"},
      {block("eureka: {urls: \"http://a/eureka,http://b/eureka\"}"), "takes a list"},
      {block("state_file: ./main.yaml"), "would be written over"},
      {block("consul: {url: \"http://a/v1/\"}"), "leave out /v1"},
      {block("dns: {servers: ns.test}"), "takes an IP address"},
      {route("services: {from: consul}"), "\"only\" is required"},
      {route("services: {from: eureka, only: a}"), "needs discovery.eureka"},
      {route("services: {from: kubernetes, only: a}"), "\"namespace\" is required"},
      {route("services: {from: consul, only: a}, match: {path: /a}"), "matches by prefix"},
      {route("services: {from: consul, only: a}, rewrite: {prefix: /a}"), "strip: false"},
      {route("services: {from: consul, only: a}") + "upstreams: {\"consul:a\": {endpoints: a:1}}\n",
       "rename the upstream"},
  };
  for (const auto& [config, error] : cases)
    EXPECT_THAT(ConfigFolder().errors(config), HasSubstr(error)) << config;
}

TEST(DiscoveryOptions, AHedgeThatCouldNeverBeSentIsWarnedOf) {
  EXPECT_THAT(ConfigFolder().warnings(proxy_to("a:1", "retries: {hedge: 30s}")),
              HasSubstr("no shorter than response"));
  EXPECT_THAT(ConfigFolder().warnings(proxy_to("a:1", "timeouts: {attempt: 1s}", "retries: {hedge: 2s}")),
              HasSubstr("no shorter than attempt"));
  EXPECT_THAT(ConfigFolder().warnings(proxy_to("a:1", "retries: {hedge: p95, max: 0}")),
              HasSubstr("no effect"));
}

TEST(DiscoveryOptions, AKubeconfigIsReadByItsContext) {
  const ConfigFolder folder;
  folder.write("kube/config", R"(
    current-context: dev
    contexts:
      - {name: dev, context: {cluster: local, user: me}}
      - {name: cloud, context: {cluster: local, user: plugin}}
    clusters: [{name: local, cluster: {server: "https://10.0.0.1:6443/k8s", tls-server-name: api}}]
    users:
      - {name: me, user: {tokenFile: token}}
      - {name: plugin, user: {exec: {command: aws}}}
  )");
  const auto config = [](const std::string& more) {
    return "routes: []\ndiscovery: {kubernetes: {kubeconfig: kube/config, " + more + "}}\n";
  };
  const discovery::KubernetesAccess access =
      folder.snapshot(config(""))->options.discovery.kubernetes.value().access;
  EXPECT_EQ(access.url.value().text(), "https://10.0.0.1:6443/k8s");
  EXPECT_EQ(access.tls.server_name, "api");
  EXPECT_EQ(access.token_file, folder.path() / "kube/token");
  EXPECT_THAT(folder.errors(config("context: cloud")), HasSubstr("uses \"exec\""));
  EXPECT_THAT(folder.errors(config("context: prod")), HasSubstr("no context named \"prod\""));
}

}  // namespace
}  // namespace tidegate::test
