#include <gmock/gmock.h>

#include "imported.hpp"

namespace tidegate::test {

namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(ZuulImport, EachDiscoveredServiceHasARouteUnlessItIsIgnored) {
  const Imported imported(R"(
      spring.application.name: edge
      eureka.client.serviceUrl.defaultZone: http://registry/eureka
      zuul: {prefix: /api, ignoredServices: "admin-*", ignoredPatterns: /**/internal/**, routes: {users: /people/**}}
      )");
  EXPECT_EQ(imported.fate("/api/people/7"), "users users {endpoint} /7");
  EXPECT_EQ(imported.fate("/api/orders/7"), "services eureka:orders {endpoint} /7");
  EXPECT_EQ(imported.fate("/api/admin-ui/7"), "services 404");
  EXPECT_EQ(imported.fate("/api/edge/7"), "services 404");
  for (const char* path : {"/api/orders/;x/internal", "/api/orders%2Finternal/7"})
    EXPECT_EQ(imported.fate(path), "ignored 404");
  EXPECT_EQ(imported.fate("/api/orders/internal;a=b/7"), "ignored 404");
}

TEST(ZuulImport, ARoutesOwnSensitiveHeadersReplaceTheCommonOnesEvenIfEmpty) {
  const Imported imported(R"(
      zuul.routes:
        usual: {url: "http://app"}
        own: {url: "http://app", sensitiveHeaders: X-Private, stripPrefix: false}
        none: {url: "http://app", sensitiveHeaders: , stripPrefix: false}
      )");
  EXPECT_THAT(imported.result.config,
              AllOf(HasSubstr("request_headers: {remove: [Cookie, Set-Cookie, Authorization]}"),
                    HasSubstr("response_headers: {remove: [X-Private]}"),
                    HasSubstr("match: {prefix: /none}\n    rewrite: {host: app}\n    upstream: app\n")));
}

TEST(ZuulImport, CarriesOverRibbonAndHystrix) {
  const Imported imported(R"(
      zuul:
        ignored-services: "*"
        ribbon-isolation-strategy: THREAD
        thread-pool: {use-separate-thread-pools: true, thread-pool-key-prefix: gw-}
        routes.u: {path: /u/**, serviceId: users, retryable: true}
      ribbon.ReadTimeout: 3000
      users.ribbon: {listOfServers: "a:1, b:2", MaxAutoRetries: 1, NFLoadBalancerRuleClassName: com.netflix.loadbalancer.RandomRule}
      hystrix:
        command.default.circuitBreaker.sleepWindowInMilliseconds: 9000
        command.users.execution.isolation.thread.timeoutInMilliseconds: 7000
        threadpool.gw-users: {coreSize: 30, maxQueueSize: 100, queueSizeRejectionThreshold: 20}
      )");
  for (const char* part :
       {"timeouts: {connect: 1s, response: 3s}\n    retries: off\n    breaker: {open_for: 9s}",
        "endpoints: [http://a:1, http://b:2]\n    balancer: random",
        "bulkhead: {max_concurrent: 30, queue: 20, threads: 1}", "timeouts: {attempt: 3s, response: 7s}",
        "retries: {max: 3, when: [connect, reset, timeout]}"})
    EXPECT_THAT(imported.result.config, HasSubstr(part));
  EXPECT_TRUE(imported.result.is_whole()) << imported.report;
}

TEST(ZuulImport, AFigureOutOfRangeIsBoundedOrLeftOut) {
  const std::string route = "zuul.routes.a=/a/** \n";
  EXPECT_THAT(Imported(route + "zuul.semaphore.max-semaphores=2147483647", "in.properties").result.config,
              HasSubstr("max_concurrent: 10000000"));
  const Imported imported(route + "hystrix.command.default.metrics.rollingStats.timeInMilliseconds=1",
                          "in.properties");
  EXPECT_THAT(imported.report, HasSubstr("left out: defaults.upstream.breaker.window"));
  EXPECT_EQ(imported.fate("/a/x/y"), "a a {endpoint} /x/y");
}

TEST(ZuulImport, CarriesOverRateLimitsAndClosesRoutesToJavaCode) {
  const Imported imported(R"(
      zuul:
        routes: {a: {url: "http://app"}, local: {url: "forward:/"}}
        ratelimit: {enabled: true, policy-list.a: [{limit: 5, refresh-interval: 30, type: [origin, url]}, {limit: 1, type: user}]}
      )");
  EXPECT_THAT(
      imported.result.config,
      HasSubstr("rate_limit: {name: a, limit: 5, per: 30s, algorithm: fixed_window, key: [ip, path]}"));
  EXPECT_THAT(imported.report, HasSubstr("3: left out: the limit of the type user"));
  EXPECT_EQ(imported.fate("/local/x"), "local 501");
}

}  // namespace

}  // namespace tidegate::test
