#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

TEST(ProbePacing, SecondProbesDoNotAllWaitAWholeInterval) {
  const Backend backend;
  constexpr int upstreams = 200;
  std::string config = "upstreams:\n";
  for (int i = 0; i < upstreams; ++i)
    config += fmt::format("  u{}: {{endpoints: \"{}\", health_check: {{interval: 100s, timeout: 20s}}}}\n", i,
                          backend.address());
  const TestGateway gateway(config + "log: {level: error}");

  EXPECT_TRUE(backend.await(upstreams + 2));
}

}  // namespace
}  // namespace tidegate::test
