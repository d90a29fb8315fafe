#include "tidegate/filters/fallback.hpp"

#include "tidegate/cache/route_cache.hpp"
#include "tidegate/filters/context.hpp"
#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::filters {

using http::Reason;

namespace {

class Fallback final : public WrappingFilter {
 public:
  explicit Fallback(FallbackOptions options) : options_(std::move(options)) {}

  void describe(config::Fields& fields) override { options_.describe(fields); }

  void prepare(Context& context) override {
    if (!options_.upstream.empty()) upstream_client_ = context.upstream_client(options_.upstream);
  }

  bool sets_own_deadline() const override { return true; }

  Task<> handle(http::Exchange& exchange, Next next) const override {
    co_await next();
    telemetry::RequestRecord& record = telemetry::RequestRecord::of(exchange);
    const std::string_view cause = cause_in(exchange);
    // One side of a split may be the fallback itself.
    if (cause.empty() || record.upstream.empty() ||
        (upstream_client_ && (record.upstream == options_.upstream || !next.can_repeat())))
      co_return;

    record.fallback = cause;
    exchange.failure.reason = Reason::none;
    exchange.response.clear();
    if (upstream_client_) {
      co_await upstream_client_->call(exchange);
    } else {
      options_.respond.value().reply(exchange);
    }
    exchange.response.headers.set_borrowed("Tidegate-Fallback", cause);
  }

 private:
  /// What it would answer in place of, or empty text.
  std::string_view cause_in(const http::Exchange& exchange) const {
    const Reason reason = exchange.failure.reason;
    if (exchange.stopped() || cache::has_stale_reply_for(exchange)) return {};
    if (reason == Reason::none)
      return options_.statuses.contains(upstream::effective_status(exchange.response)) ? "upstream_status"
                                                                                       : "";
    return http::is_upstream_failure(reason) ? http::info(reason).name : "";
  }

  FallbackOptions options_;
  std::optional<upstream::UpstreamClient> upstream_client_;
};

}  // namespace

void FallbackOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.add("upstream", upstream, Reference("upstream"),
             "Another upstream, which gets the request where a retry would be safe.");
  fields.add("respond", respond, Optional{Object<routing::FixedReply>{}}, "A fixed reply.");
  fields.add("statuses", statuses, resilience::Statuses::Format{},
             "Upstream statuses, or classes such as 5xx, that it also answers in place of.");
  if (fields.checking()) fields.exactly_one_of({"upstream", "respond"});
}

std::shared_ptr<Filter> make_fallback(const FallbackOptions& options) {
  return std::make_shared<Fallback>(options);
}

}  // namespace tidegate::filters
