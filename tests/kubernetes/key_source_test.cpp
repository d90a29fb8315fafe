#include "tidegate/auth/key_source.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "support/backend.hpp"
#include "support/test_gateway.hpp"
#include "support/tokens.hpp"
#include "support/wait.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::test {
namespace {

bool finds_keys(const Backend& provider, bool keeps_to_origin) {
  FakeDns dns;
  net::Resolver resolver(dns.lookup());
  net::Worker worker("test");
  const auto source = std::make_shared<auth::KeySource>(http::Url::parse("http://" + provider.address()),
                                                        net::TlsClientOptions{},
                                                        auth::KeySource::Target::provider, keeps_to_origin);
  std::shared_ptr<void> task;
  worker.call([&] {
    source->set_refresh(1h);
    task = source->start_background_task(resolver);
  });
  EXPECT_TRUE(eventually([&] { return source->fetches() > 0; }));
  worker.call([&] { task.reset(); });
  return !source->keys()->keys.empty();
}

TEST(TenantsKeySource, FollowsNoJwksUriToAnotherServer) {
  const Backend other(answer(RsaSigner("k").jwks()));
  const Backend provider(
      answer(fmt::format(R"({{"issuer": "i", "jwks_uri": "http://{}/keys"}})", other.address())));
  EXPECT_FALSE(finds_keys(provider, true));
  EXPECT_EQ(other.count(), 0);
  EXPECT_TRUE(finds_keys(provider, false));
}

}  // namespace
}  // namespace tidegate::test
