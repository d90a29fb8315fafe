#include "tidegate/proxy/route.hpp"

#include <algorithm>

#include "tidegate/base/random.hpp"
#include "tidegate/telemetry/request_record.hpp"
#include "tidegate/upstream/pinned_pools.hpp"

namespace tidegate::proxy {

using http::Reason;

namespace {

/// What the fallback would answer in place of, or empty text.
std::string_view fallback_cause(const FallbackOptions& fallback, const http::Exchange& exchange) {
  const Reason reason = exchange.failure.reason;
  if (exchange.stopped()) return {};
  if (reason == Reason::none)
    return fallback.statuses.contains(upstream::effective_status(exchange.response)) ? "upstream_status" : "";
  const bool covered = reason == Reason::breaker_open || reason == Reason::bulkhead_full ||
                       reason == Reason::no_healthy_endpoint || reason == Reason::overloaded ||
                       http::info(reason).name.starts_with("upstream_");
  return covered ? http::info(reason).name : "";
}

}  // namespace

bool Route::enter(http::Exchange& exchange) const {
  telemetry::RequestRecord::of(exchange).route = options->name;
  if (has_parameters) options->match.capture(exchange.info.path, exchange.params);
  if (!options->rewrite || options->rewrite->apply(options->match, exchange)) return true;
  exchange.refuse(Reason::bad_request, "a path parameter would make a dot segment");
  return false;
}

const upstream::Caller* Route::act(http::Exchange& exchange) const {
  if (destinations.size() == 1) return &destinations.front().caller;
  if (!destinations.empty()) {
    // A sign-in takes several requests, which must all reach one side.
    if (const upstream::PinnedPools* pinned = upstream::PinnedPools::of(exchange)) {
      std::uint64_t weight_before = 0;
      for (const auto& [caller, weight_so_far] : destinations) {
        if (std::exchange(weight_before, weight_so_far) < weight_so_far && pinned->has(*caller.upstream))
          return &caller;
      }
    }
    const std::uint64_t drawn = thread_random().below(destinations.back().weight_so_far);
    return &std::ranges::upper_bound(destinations, drawn, {}, &Destination::weight_so_far)->caller;
  }
  if (options->respond) options->respond->reply(exchange);
  if (options->redirect) options->redirect->reply(options->match, exchange);
  return nullptr;
}

Task<> Route::fall_back(http::Exchange& exchange, const upstream::Caller& tried) const {
  const FallbackOptions& fallback = options->fallback.value();
  const std::string_view cause = fallback_cause(fallback, exchange);
  if (cause.empty() ||
      (fallback_caller && (fallback_caller->upstream == tried.upstream || !upstream::can_resend(exchange))))
    co_return;

  telemetry::RequestRecord::of(exchange).fallback = cause;
  exchange.failure.reason = Reason::none;
  exchange.response.clear();
  if (fallback_caller) {
    co_await fallback_caller->call(exchange);
  } else {
    fallback.respond.value().reply(exchange);
  }
  exchange.response.headers.set("Tidegate-Fallback", cause);
}

}  // namespace tidegate::proxy
