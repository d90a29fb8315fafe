#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/tokens.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

const std::string secret = "a secret that is long enough for HS256";

/// Too large for the cache of tokens, so that only the request holds its claims.
std::string large_token(const std::string& user) {
  boost::json::array groups;
  for (int i = 0; i < 200; ++i) groups.emplace_back(fmt::format("group-of-{}-{:04}", user, i));
  return hs256_token(secret, claims({{"sub", user}, {"groups", groups}}));
}

TEST(TwoJwtFilters, AHeaderSetBetweenThemKeepsItsOwnUser) {
  constexpr int users = 40;
  Gate gate;
  Backend backend(held(gate));
  TestGateway gateway(
      proxy_to(backend, "bulkhead: {max_concurrent: 1, queue: 100, queue_timeout: 1m}",
               yaml("filters: [{jwt: {secret: $1}}]", secret)) +
      yaml(R"(filters: [{jwt: {secret: $1}}, {request_headers: {set: {X-User: "{consumer}"}}}])", secret));
  std::vector<Call> calls;
  for (int i = 0; i < users; ++i) {
    const std::string user = fmt::format("user-{:02}", i);
    calls.push_back(
        gateway.start({.target = "/" + user, .headers = {{"Authorization", "Bearer " + large_token(user)}}}));
  }
  ASSERT_EQ(gateway.await_metric(R"(bulkhead_queued{upstream="app"})", users - 1), users - 1);

  gate.open();

  EXPECT_EQ(tally(calls), (Tally{{"200 ok", users}}));
  for (const Request& seen : backend.requests()) EXPECT_EQ("/" + seen.headers.get("X-User"), seen.target);
}

}  // namespace
}  // namespace tidegate::test
