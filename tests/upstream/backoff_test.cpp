#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/config_folder.hpp"
#include "trio.hpp"

namespace tidegate::test {
namespace {

Handler busy_for(const std::string& retry_after) {
  return answer_with({.status = 503, .headers = {{"Retry-After", retry_after}}, .body = "busy"});
}

using RetryBackoff = Trio;

TEST(BackoffDraw, IsFullJitterUnderACeilingThatDoubles) {
  Random random(1);
  for (const auto& [waits, ceiling] : {std::pair(0, 25ms), {1, 50ms}, {3, 200ms}, {4, 250ms}, {100, 250ms}}) {
    std::set<Duration> drawn;
    for (int i = 0; i < 500; ++i) drawn.insert(upstream::Backoff::defaults().draw(waits, random));
    EXPECT_LT(*drawn.begin(), ceiling / 10);
    EXPECT_GT(*drawn.rbegin(), ceiling * 9 / 10);
    EXPECT_LE(*drawn.rbegin(), ceiling);
  }
}

TEST(BackoffKeys, ARouteOverridesThemOneByOne) {
  const auto of = [](std::string_view upstream, std::string_view route) {
    const auto snapshot = ConfigFolder().snapshot(proxy_to("127.0.0.1:1", upstream, route));
    const auto& backoff = snapshot->routes[0]->destinations[0].upstream_client.policy.backoff;
    return backoff ? format_duration(backoff->base.value()) + " " + format_duration(backoff->max.value())
                   : "off";
  };
  EXPECT_EQ(of("", ""), "25ms 250ms");
  EXPECT_EQ(of("retries: {backoff: {base: 1s}}", ""), "1s 1s");
  EXPECT_EQ(of("retries: {backoff: {base: 5ms}}", "retries: {backoff: {max: 2s}}"), "5ms 2s");
  EXPECT_EQ(of("retries: {backoff: off}", "retries: {max: 1}"), "off");
  EXPECT_EQ(of("retries: {backoff: off}", "retries: {backoff: {max: 10ms}}"), "10ms 10ms");
}

TEST_F(RetryBackoff, ARetryAtAnotherEndpointDoesNotWait) {
  a.set_handler(busy_for("3000"));
  const TestGateway gateway(balance_over(
      {a.address(), b.address()}, "retries: {when: [503], backoff: {base: 1h}}, timeouts: {response: 10h}"));
  EXPECT_EQ(gateway.get().summary(), "200 b");
}

TEST_F(RetryBackoff, AReturnWaitsForRetryAfter) {
  a.set_handler(at_first(busy_for("1")));
  const TestGateway gateway(proxy_to(a, "retries: {when: [503], backoff: {max: 2s}}"));
  const Stopwatch watch;
  EXPECT_EQ(gateway.get().summary(), "200 ok");
  EXPECT_GE(watch.seconds(), 0.99);
}

TEST_F(RetryBackoff, ALongerRetryAfterEndsTheRetriesThereAndReachesTheClient) {
  const TestGateway gateway(proxy_to(a, "retries: {when: [503]}, ejection: off"));
  int requests = 0;
  for (const std::string value : {"1", "99999999999999999999", "Fri, 31 Dec 2100 23:59:59 GMT"}) {
    a.set_handler(busy_for(value));
    const Reply reply = gateway.get();
    EXPECT_EQ(reply.summary(), "503 busy");
    EXPECT_EQ(reply.headers.get("Retry-After"), value);
    EXPECT_EQ(a.count(), ++requests) << value;
  }
  for (const std::string value : {"0", "soon", "Thu, 01 Jan 2015 00:00:00 GMT"}) {
    a.set_handler(busy_for(value));
    EXPECT_EQ(gateway.get().summary(), "503 busy");
    EXPECT_EQ(a.count(), requests += 3) << value;
  }
}

TEST_F(RetryBackoff, TheRetriesGoOnAtTheOtherEndpoints) {
  a.set_handler(busy_for("60"));
  b.set_handler(answer("b", 503));
  const TestGateway gateway(
      balance_over({a.address(), b.address()}, "retries: {when: [503], max: 4, backoff: {max: 1ms}}"));
  EXPECT_EQ(gateway.get().summary(), "503 b");
  EXPECT_EQ(a.count(), 1);
  EXPECT_EQ(b.count(), 4);
}

TEST_F(RetryBackoff, OffIgnoresRetryAfter) {
  a.set_handler(busy_for("60"));
  EXPECT_EQ(TestGateway(proxy_to(a, "retries: {when: [503], backoff: off}")).get().summary(), "503 busy");
  EXPECT_EQ(a.count(), 3);
}

TEST_F(RetryBackoff, AClientThatLeavesEndsTheWait) {
  a.set_handler(busy_for("3000"));
  const TestGateway gateway(
      proxy_to(a, "retries: {when: [503], backoff: {max: 1h}}, timeouts: {response: 10h}"));
  Call call = gateway.start();
  ASSERT_EQ(gateway.await_metric("retries_total{upstream=\"app\"}", 1), 1);
  call.cancel();
  EXPECT_EQ(await_shown(gateway, "upstreams/app/bulkhead/active", "0"), "0");
  EXPECT_EQ(a.count(), 1);
}

}  // namespace
}  // namespace tidegate::test
