#pragma once

#include <optional>

#include "tidegate/upstream/upstream.hpp"

namespace tidegate::upstream {

/// One call's ticket from the breaker and its slots in the bulkheads. Each is released exactly once.
class Admission {
 public:
  /// Refuses the exchange if the breaker is open.
  bool pass_breaker(const UpstreamClient& upstream_client, http::Exchange& exchange);
  /// Takes the route's slot and then the upstream's, as far as they are free.
  bool try_slots(const Options& options) {
    return (!guards_ || try_route_slot()) &&
           (!options.bulkhead || (has_slot_ = upstream_->bulkhead.try_acquire()));
  }
  /// Waits in the queues, if there is room. Refuses the exchange unless it gets the rest by the deadline.
  Task<bool> queue_for_slots(http::Exchange& exchange, const Options& options, Time deadline);

  bool is_judged_by_route() const { return guards_ && guards_->breaker; }
  /// Of the breaker that judges the call.
  const std::optional<resilience::BreakerOptions>& breaker_options(const Options& options) const {
    return is_judged_by_route() ? guards_->breaker_options : options.breaker;
  }

  /// Reports to the breaker and an adaptive limit. The breaker counts one result for each call.
  void record(const resilience::Outcome& outcome);
  void fail(std::string_view cause) { record_result(true, cause); }

  /// A provisional success, retracted if the reply is cut later, for a stream that may outlast the breaker's
  /// window.
  void succeed_for_now() {
    provisional_ = ticket_;
    succeeded_at_ = net::now();
    record_result(false, {});
  }

  /// For an adaptive limit, which gets it once the outcome allows.
  void note_latency(const Options& options, Duration latency) {
    const auto adapts = [](const auto& bulkhead) { return bulkhead && bulkhead->adaptive; };
    if (!adapts(options.bulkhead) && !(guards_ && adapts(guards_->bulkhead_options))) return;
    latency_ = latency;
    latency_at_ = net::now();
  }
  bool has_latency() const { return latency_.has_value(); }
  void submit_latency();

  bool is_trial() const { return ticket_ && ticket_->trial != 0; }
  bool has_result() const { return !ticket_; }

  void release() {
    provisional_.reset();
    latency_.reset();
    if (ticket_) breaker_->abandon(*std::exchange(ticket_, std::nullopt));
    if (std::exchange(has_slot_, false)) upstream_->bulkhead.release();
    if (guards_) release_route_guards();
  }

 private:
  bool try_route_slot() { return !guards_->bulkhead || (has_route_slot_ = guards_->bulkhead->try_acquire()); }
  Task<bool> queue_for_slot(http::Exchange& exchange, bool is_routes, const Options& options, Time deadline);
  void release_route_guards();

  void record_result(bool failed, std::string_view cause) {
    if (ticket_) breaker_->record(*std::exchange(ticket_, std::nullopt), failed, net::now(), cause);
  }

  Upstream* upstream_ = nullptr;
  std::shared_ptr<const RouteGuards> guards_;
  resilience::Breaker* breaker_ = nullptr;
  std::optional<resilience::Breaker::Ticket> ticket_;
  std::optional<resilience::Breaker::Ticket> provisional_;
  Time succeeded_at_;
  std::optional<Duration> latency_;
  Time latency_at_;
  bool has_slot_ = false;
  bool has_route_slot_ = false;
};

}  // namespace tidegate::upstream
