#include <gmock/gmock.h>

#include "support/files.hpp"
#include "tidegate/filters/filter.hpp"
#include "tidegate/net/worker.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"

namespace tidegate::filters {
class RequireHeader;
}  // namespace tidegate::filters

namespace tidegate::test {
namespace {

TEST(ExampleFilter, RefusesARequestWithoutItsHeader) {
  const TempDir dir;
  config::Reader reader(dir.write("options.yaml", "name: X-Tenant"));
  const auto filter = filters::make<filters::RequireHeader>();
  ASSERT_TRUE(config::Fields::read(*reader.parse(), reader, [&](auto& fields) { filter->describe(fields); }));

  net::Worker("test").call([&] {
    const proxy::SimulatedExchange exchange;
    EXPECT_EQ(filter->on_request(*exchange), filters::Verdict::replied);
    EXPECT_EQ(exchange->response.status, 400);
    exchange->request.headers.add("x-tenant", "acme");
    EXPECT_EQ(filter->on_request(*exchange), filters::Verdict::pass);
  });
}

TEST(ExampleFilter, IsWhatTheManualShows) {
  const std::filesystem::path root = TIDEGATE_SOURCE_DIR;
  for (const char* name : {"require_header.cpp", "replace_text.cpp"}) {
    const std::string source = read_file(root / "tests/filters/example" / name);
    ASSERT_NE(source, "");
    EXPECT_THAT(read_file(root / "docs/extending.md"), testing::HasSubstr(source));
  }
}

}  // namespace
}  // namespace tidegate::test
