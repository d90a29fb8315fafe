#pragma once

#include <algorithm>

#include "tidegate/http/exchange.hpp"

namespace tidegate::http {

/// The idle timeout of a client's exchange. It tracks whether the client or the upstream is stalling.
class IdleTimeout {
 public:
  void begin(const Request& request) {
    is_waiting_ = false;
    owes_continue_ = request.body && request.headers.lists(Field::expect, "100-continue");
    continue_at_ = never;
  }

  /// The request's body was asked for, and the client has sent no more.
  void wait_for_client(Exchange& exchange) {
    if (std::exchange(is_waiting_, true)) return;
    exchange.touch();
    if (owes_continue_) continue_at_ = net::now() + continue_delay;
  }

  void client_sent() {
    is_waiting_ = false;
    continued();
  }

  /// The client needs no "100 Continue" from here on.
  void continued() {
    owes_continue_ = false;
    continue_at_ = never;
  }

  bool owes_continue() const { return owes_continue_; }
  bool continue_due() const { return continue_at_ <= net::now(); }

  /// Until the response has begun, a stalled upstream is left to its own timeouts.
  Time deadline(const Exchange& exchange, bool responding) const {
    const bool watching = responding || (is_waiting_ && !exchange.stopped());
    return continue_at_ != never ? continue_at_ : watching ? exchange.idle_deadline() : never;
  }

  Failure cause(const Exchange& exchange, bool client_is_not_reading) const {
    const std::string span = format_duration(exchange.idle_limit);
    if (client_is_not_reading) return {Reason::client_timeout, "the client read nothing for " + span};
    if (is_waiting_) return {Reason::client_timeout, "the client sent nothing for " + span};
    return {Reason::upstream_timeout, "the upstream sent nothing for " + span};
  }

 private:
  // How long a backend gets to send the 100 itself. It is what curl waits.
  static constexpr Duration continue_delay = 1s;

  Time continue_at_ = never;
  bool is_waiting_ = false;
  bool owes_continue_ = false;
};

}  // namespace tidegate::http
