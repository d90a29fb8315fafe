#include "tidegate/review/test_runner.hpp"

#include <crypt.h>
#include <gmock/gmock.h>

#include "support/config_folder.hpp"
#include "support/tokens.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class ConfigTests : public testing::Test {
 protected:
  /// A line for each failure.
  std::string run(const std::string& request, const std::string& expect) const {
    const auto snapshot = folder.snapshot(yaml(R"(
        tests: [{request: {$1}, expect: {$2}}]
        consumers: {acme: {api_keys: key, password: "$3"}}
        upstreams: {shop: {endpoints: "192.0.2.1:80"}, next: {endpoints: "192.0.2.2:80"}}
        filters: [cors]
        filters_after: [{request_headers: {set: {X-Consumer: "{consumer}"}}}]
        routes:
          - name: cart
            match: {prefix: /cart}
            rewrite: {prefix: /, host: inner}
            filters: [api_key, {rate_limit: {limit: 1, per: 1h}}]
            upstream: shop
          - {name: basic, match: {prefix: /basic}, filters: [basic_auth], upstream: shop}
          - {name: jwt, match: {prefix: /jwt}, filters: [{jwt: {jwks_url: "https://192.0.2.3/", issuer: us}}], upstream: shop}
          - {name: split, match: {prefix: /split}, split: {shop: 1, next: 0}, split_override: "header:X-To"}
          - {name: moved, match: {prefix: /old}, redirect: {prefix: /cart}})",
                                               request, expect, std::string(crypt("right", "$1$salt"))));
    review::TestResult result;
    net::Worker("test").call([&] { result = review::run_test(*snapshot, snapshot->options.tests.at(0)); });
    return folder.lines(result.failures);
  }

  ConfigFolder folder;
};

TEST_F(ConfigTests, CheckWhatTheUpstreamWouldGet) {
  const std::string request =
      "url: 'http://a/cart/7?x=1', headers: {X-API-Key: key, X-Consumer: forged, Origin: 'http://b'}";
  EXPECT_EQ(run(request,
                "route: cart, upstream: shop, target: '/7?x=1', host: inner, consumer: acme, status: 200, "
                "reason: null, "
                "headers: {X-Consumer: acme, X-API-Key: null}, response_headers: "
                "{Access-Control-Allow-Origin: '*'}"),
            "");
  for (const char* wrong : {"route: null", "upstream: next", "target: /7", "host: a", "consumer: null",
                            "status: 401", "reason: forbidden", "headers: {X-Consumer: forged}",
                            "headers: {X-API-Key: {present: true}}", "response_headers: {X-A: b}"})
    EXPECT_THAT(run(request, wrong), AllOf(HasSubstr("expected"), HasSubstr("got"), Not(HasSubstr("\n"))))
        << wrong;
}

TEST_F(ConfigTests, EndWhereARequestIsRefusedOrAnswered) {
  EXPECT_EQ(run("url: 'http://a/cart'", "route: cart, status: 401, reason: unauthorized, upstream: null"),
            "");
  EXPECT_EQ(run("url: 'http://a/cart'", "upstream: shop"),
            "upstream: expected shop, got none (it is refused with unauthorized: no API key)");
  EXPECT_EQ(run("url: 'http://a/none'", "route: null, status: 404, reason: no_route"), "");
  EXPECT_EQ(run("url: 'http://a/old/1'", "status: 308, headers: {Location: 'http://a/cart/1'}"), "");
}

TEST_F(ConfigTests, CheckPasswords) {
  const auto with = [](const std::string& login) {
    return "url: 'http://a/basic', headers: {Authorization: 'Basic " + base64(login) + "'}";
  };
  EXPECT_EQ(run(with("acme:right"), "consumer: acme, upstream: shop"), "");
  EXPECT_EQ(run(with("acme:wrong"), "status: 401"), "");
}

TEST_F(ConfigTests, CheckTheClaimsOfATokenWhoseKeyIsOutOfReach) {
  const auto from = [](const char* issuer) {
    return "url: 'http://a/jwt', headers: {Authorization: 'Bearer " +
           hs256_token("any", claims({{"iss", issuer}})) + "'}";
  };
  EXPECT_EQ(run(from("us"), "consumer: alice, upstream: shop"), "");
  EXPECT_EQ(run(from("them"), "status: 401"), "");
}

TEST_F(ConfigTests, FollowASplitsOverride) {
  EXPECT_EQ(run("url: 'http://a/split'", "upstream: shop"), "");
  EXPECT_EQ(run("url: 'http://a/split', headers: {X-To: next}", "upstream: next"), "");
}

TEST_F(ConfigTests, MustExpectSomething) {
  EXPECT_THAT(folder.errors("tests: [{request: 'http://a/', expect: {}}]"), HasSubstr("could never fail"));
}

}  // namespace
}  // namespace tidegate::test
