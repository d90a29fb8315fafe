#include <future>

#include "../../src/telemetry/export_result.hpp"
#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "tidegate/auth/discovery.hpp"
#include "tidegate/auth/introspection.hpp"

namespace tidegate::test {

namespace {

class Replay final : public http::Handler {
 public:
  explicit Replay(const http_client::Response& reply) : reply_(reply) {}

  Task<> handle(http::Exchange& exchange) override {
    exchange.reply(reply_.status, reply_.body);
    exchange.response.headers = reply_.headers;
    co_return;
  }

 private:
  const http_client::Response& reply_;
};

/// A gRPC status stands among the headers.
void check_export_result(const http_client::Response& reply) {
  Replay collector(reply);
  std::unique_ptr<http::Fetch> fetch;
  std::promise<void> finished;
  worker().call([&] {
    fetch = std::make_unique<http::Fetch>();
    fetch->start(collector, {1min, reply.body.size()}, [&] { finished.set_value(); });
  });
  finished.get_future().wait();
  worker().call([&] {
    const std::unique_ptr<http::Fetch> done = std::move(fetch);
    for (const bool is_grpc : {false, true}) {
      const auto result = telemetry::ExportResult::of(*done, is_grpc);
      require(result.retry_after.value_or(0s) >= 0s, "no wait is negative");
      require(result.error.size() < 1024, "a collector cannot flood the log");
    }
  });
}

}  // namespace

/// As from a trace collector, an introspection endpoint and an OpenID provider.
void fuzz_service_reply(std::string_view input) {
  const http_client::Response reply = reply_in(input);
  check_export_result(reply);

  const auto introspection = auth::Introspection::of(reply);
  require((introspection.result == auth::Introspection::Result::active) == (introspection.token != nullptr),
          "only an active token has claims");

  unless_refused<config::Invalid>([&] {
    const auto provider = auth::ProviderMetadata::url_of(http::Url::parse("https://id.test/realms/shop"));
    require(auth::ProviderMetadata::parse(reply.body, provider).jwks_url.tls,
            "keys are not fetched in the clear");
  });
}

}  // namespace tidegate::test
