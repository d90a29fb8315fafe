#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// A setting, and what the error must mention.
using Mistakes = std::vector<std::pair<std::string, std::string>>;

TEST(UpstreamSettings, NameTheKeyThatIsWrong) {
  const ClosedPort endpoint;
  const Mistakes mistakes = {
      {"balancer: round_robbin", "did you mean \"round_robin\""},
      {"balancer: {type: hash, key: \"heder:X-User\"}", "did you mean \"header\""},
      {"balancer: {type: random, key: ip}", "balancer.key"},
      {"balancer: {type: consistent_hash, max_load: 0.5}", "max_load"},
      {"balancer: {type: consistent_hash, set_cookie: true}", "cookie:NAME"},
      {"slow_start: 10", "slow_start"},
      {"health_check: {path: health}", "health_check.path"},
      {"health_check: {type: tcp, path: /health}", "health_check.path"},
      {"health_check: {type: grpc}", "http2"},
      {"ejection: {max_percent: 101}", "max_percent"},
      {"ejection: {duration: 1m, max_duration: 1s}", "max_duration"},
      {"retries: {when: [conect]}", "did you mean \"connect\""},
      {"retries: {when: [700]}", "700"},
      {"breaker: {error_percent: 0}", "error_percent"},
      {"breaker: {trials: 0}", "trials"},
      {"bulkhead: {max_concurrent: 0}", "max_concurrent"},
      {"bulkhead: {queue: -1}", "queue"},
  };
  for (const auto& [setting, mention] : mistakes)
    EXPECT_THAT(start_error(proxy_to(endpoint, setting)), HasSubstr(mention)) << setting;
}

TEST(UpstreamSettings, ThatHaveNoEffectAreWarnedOf) {
  const ClosedPort endpoint;
  TestGateway gateway(proxy_to(endpoint));
  for (const std::string& config :
       {proxy_to(endpoint, "bulkhead: {queue_timeout: 5s}"),
        proxy_to(endpoint, "bulkhead: off, breaker: {count_rejections: true}"),
        proxy_to("unix:" + gateway.file().string() + ".socket", "health_check: {port: 1}")})
    EXPECT_THAT(gateway.reload(config).warnings, Contains(HasSubstr("has no effect"))) << config;
}

TEST(UpstreamSettings, WarnOfABalancerKeyThatNoFilterGives) {
  const ClosedPort endpoint;
  TestGateway gateway(proxy_to(endpoint));
  EXPECT_THAT(gateway.reload(proxy_to(endpoint, "balancer: {type: hash, key: consumer}")).warnings,
              Contains(HasSubstr("no auth filter")));
}

TEST(UpstreamSettings, NeedAnEndpointThatCanServe) {
  const ClosedPort endpoint;
  const std::string weighted = "{address: \"" + endpoint.address() + "\", weight: ";

  EXPECT_THAT(start_error(balance_over({weighted + "-1}"})), HasSubstr("weight"));
  EXPECT_THAT(start_error(balance_over({weighted + "0}"})), HasSubstr("every weight is 0"));
  EXPECT_THAT(start_error(balance_over({endpoint.address(), endpoint.address()})), HasSubstr("twice"));
  EXPECT_THAT(start_error("upstreams: {app: {balancer: random}}"), HasSubstr("\"endpoints\" is required"));
}

TEST(UpstreamSettings, RefuseAFallbackThatCouldNotHelp) {
  const ClosedPort endpoint;
  for (const char* fallback :
       {"fallback: {upstream: app}", "fallback: {upstream: nowhere}", "fallback: {statuses: [500]}"})
    EXPECT_THAT(start_error(proxy_to(endpoint, "", fallback)), HasSubstr("fallback")) << fallback;
}

TEST(UpstreamSettings, WarnOfThreadsWithNoBoundAndOfATimeoutThatNeverApplies) {
  const ClosedPort endpoint;
  TestGateway gateway(proxy_to(endpoint));

  EXPECT_THAT(gateway.reload(proxy_to(endpoint, "bulkhead: {threads: 1}")).warnings,
              Contains(HasSubstr("max_concurrent")));
  EXPECT_THAT(gateway.reload(proxy_to(endpoint, "timeouts: {attempt: 2s, response: 1s}")).warnings,
              Contains(HasSubstr("attempt")));
}

}  // namespace
}  // namespace tidegate::test
