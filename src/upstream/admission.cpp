#include "admission.hpp"

#include "tidegate/net/event.hpp"

namespace tidegate::upstream {

using http::Reason;

bool Admission::pass_breaker(Upstream& upstream, http::Exchange& exchange) {
  upstream_ = &upstream;
  ticket_ = upstream.breaker.admit(net::now());
  if (ticket_) return true;
  exchange.refuse(Reason::breaker_open);
  const Duration left = upstream.breaker.status(net::now()).retry_after;
  exchange.response.headers.add_number("Retry-After",
                                       std::max<std::int64_t>(1, seconds_rounded_up(to_micros(left))));
  return false;
}

Task<bool> Admission::queue_for_slot(http::Exchange& exchange, const Options& options, Time deadline) {
  resilience::Bulkhead& bulkhead = upstream_->bulkhead;
  const Time wait_until = std::min(deadline, net::now() + options.bulkhead->queue_timeout);
  bool queued = false;
  if (options.bulkhead->queue > 0) {
    net::Event granted;
    const net::Event::Subscription subscription(granted, exchange);
    resilience::Bulkhead::QueueEntry entry;
    entry.on_granted = [&granted] { granted.notify(); };
    queued = bulkhead.enqueue(entry);
    // Also if the coroutine is cancelled.
    const auto dequeue = [&](resilience::Bulkhead::QueueEntry* left) { has_slot_ = bulkhead.dequeue(*left); };
    const std::unique_ptr<resilience::Bulkhead::QueueEntry, decltype(dequeue)> in_queue(
        queued ? &entry : nullptr, dequeue);
    while (queued && !entry.granted && !exchange.stopped() && net::now() < wait_until)
      co_await exchange.wait(wait_until);
  }
  if (exchange.stopped()) {
    exchange.refuse_as_stopped();
  } else if (net::now() >= deadline) {
    exchange.refuse(Reason::upstream_timeout, "the response timeout passed in the bulkhead's queue");
  } else if (has_slot_) {
    co_return true;
  } else {
    exchange.refuse(Reason::bulkhead_full, queued ? "no slot came free within queue_timeout" : "");
    if (options.breaker && options.breaker->count_rejections && !is_trial()) fail("the bulkhead was full");
  }
  co_return false;
}

void Admission::record(const resilience::Outcome& outcome) {
  using Kind = resilience::Outcome::Kind;
  if (!outcome.shows_capacity()) latency_.reset();
  if (outcome.kind == Kind::started) return;
  submit_latency();
  if (outcome.kind == Kind::success || outcome.kind == Kind::abandoned) return record_result(false, {});
  if (!outcome.blames_endpoint() || outcome.kind == Kind::old_stream_cut) return;
  if (provisional_) {
    upstream_->breaker.retract(*provisional_, succeeded_at_, net::now());
    ticket_ = std::exchange(provisional_, std::nullopt);
  }
  fail(outcome.failure.detail);
}

void Admission::submit_latency() {
  if (latency_) upstream_->bulkhead.observe(*latency_, latency_at_);
  latency_.reset();
}

}  // namespace tidegate::upstream
