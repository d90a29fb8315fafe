#pragma once

#include <optional>

#include "tidegate/upstream/upstream.hpp"

namespace tidegate::upstream {

/// One call's ticket from the breaker and its slot in the bulkhead. Each is released exactly once.
class Admission {
 public:
  /// Refuses the exchange if the breaker is open.
  bool pass_breaker(Upstream& upstream, http::Exchange& exchange);

  bool try_slot(const Options& options) {
    return !options.bulkhead || (has_slot_ = upstream_->bulkhead.try_acquire());
  }

  /// Waits in the queue, if there is room. Refuses the exchange unless it gets a slot by the deadline.
  Task<bool> queue_for_slot(http::Exchange& exchange, const Options& options, Time deadline);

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
    if (!options.bulkhead || !options.bulkhead->adaptive) return;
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
    if (ticket_) upstream_->breaker.abandon(*std::exchange(ticket_, std::nullopt));
    if (std::exchange(has_slot_, false)) upstream_->bulkhead.release();
  }

 private:
  void record_result(bool failed, std::string_view cause) {
    if (ticket_) upstream_->breaker.record(*std::exchange(ticket_, std::nullopt), failed, net::now(), cause);
  }

  Upstream* upstream_ = nullptr;
  std::optional<resilience::Breaker::Ticket> ticket_;
  std::optional<resilience::Breaker::Ticket> provisional_;
  Time succeeded_at_;
  std::optional<Duration> latency_;
  Time latency_at_;
  bool has_slot_ = false;
};

}  // namespace tidegate::upstream
