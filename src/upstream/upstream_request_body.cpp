#include "upstream_request.hpp"

namespace tidegate::upstream {

using http::Piece;
using http::Reason;

namespace {

// A stream may never end, and would keep a breaker half-open, or an adaptive limit without samples, for good.
constexpr Duration long_body = 1s;

// With a `total` up to this, a trial waits for its end, or a backend that trickles would pass every one.
constexpr Duration awaited_total = 30s;

// How far behind a reader may be before a backend could have lost patience with it.
constexpr Duration client_lag = 100ms;

}  // namespace

void UpstreamRequest::begin_body() {
  http::Response& response = exchange_->response;
  response.body.reset(this);
  download_.clocked_until = net::now();
  download_.has_length = response.length.has_value();
  if (response.status == 101) return guards_.release();
  if (download_.awaits_verdict && !download_.has_length && !download_.is_grpc && !guards_.is_trial())
    guards_.succeed_for_now();
  const bool is_awaited = guards_.is_trial() || download_.latency;
  timer_.set(is_awaited ? std::min(total_deadline_, download_.began + long_body) : total_deadline_);
}

// The call wakes this and not the reader, which may be in no state to look, so that the wait is clocked
// rightly.
void UpstreamRequest::run() {
  clock_body();
  download_.is_waiting = false;
  reader_.wake();
  if (timer_.expired()) net::now() >= total_deadline_ ? end_total() : note_long_body();
}

void UpstreamRequest::note_long_body() {
  timer_.set(total_deadline_);
  download_.is_long = true;
  sample_latency();
  // One of a declared length may have stalled, and passes with its next bytes.
  if (!download_.has_length && trial_may_pass_early()) guards_.succeed_for_now();
}

bool UpstreamRequest::trial_may_pass_early() const {
  return guards_.is_trial() && download_.awaits_verdict &&
         (download_.is_grpc || is_event_stream() ||
          (download_.is_long && policy_->total.value_or(Duration::max()) > awaited_total));
}

void UpstreamRequest::end_total() {
  const Duration total = policy_->total.value();
  const bool is_clients = 2 * (download_.held_up + upload_.time_taken()) > total;
  http::Failure cause{is_clients ? Reason::client_timeout : Reason::upstream_timeout,
                      "the reply did not end within the total of " + format_duration(total)};
  const bool is_stream = is_event_stream() || (download_.is_grpc && download_.framing.between_messages());
  if (!had_too_little_time() && !is_stream) judge_cut_body(cause);
  cut(std::move(cause));
}

bool UpstreamRequest::is_event_stream() const {
  return istarts_with(exchange_->response.headers.get(http::Field::content_type), "text/event-stream");
}

void UpstreamRequest::clock_body() {
  const Duration span = net::now() - std::exchange(download_.clocked_until, net::now());
  if (!download_.is_waiting) download_.held_up += span;
  download_.lag = std::max<Duration>(download_.is_waiting ? download_.lag - span : download_.lag + span, 0s);
}

Piece UpstreamRequest::peek(net::Job& reader) {
  if (!call_) return last_piece();
  clock_body();
  download_.last_peeked = call_->peek(*this);
  download_.is_waiting = download_.last_peeked.waiting();
  if (download_.is_waiting) reader_.set(reader);
  if (!download_.last_peeked.failed()) return download_.last_peeked;

  const bool is_clients = exchange_->stopped() || call_->failure().reason == Reason::client_closed ||
                          client_deadline_passed() || download_.lag >= client_lag || client_stalled();
  // One restart cuts all of an endpoint's streams at once, long after the breaker has forgotten their start.
  const auto& breaker = settings().options->breaker;
  const bool is_old_stream =
      !download_.has_length && breaker && net::now() - download_.began >= breaker->window;
  if (!is_clients) judge_cut_body(call_->failure(), !is_old_stream);
  cut(call_->failure());
  return last_piece();
}

void UpstreamRequest::consume(std::size_t count) {
  if (!call_) return;
  Piece& piece = download_.last_peeked;
  if (download_.is_grpc) download_.framing.advance(piece.bytes.substr(0, count));
  piece.bytes.remove_prefix(count);
  call_->consume(count);
  if (piece.is_last() && piece.bytes.empty()) return judge_whole_body();
  if (count > 0 && trial_may_pass_early()) guards_.succeed_for_now();
}

std::size_t UpstreamRequest::splice_into(net::Stream& sink) {
  // A trial's bytes are to be seen one by one.
  if (!call_ || guards_.is_trial()) return 0;
  clock_body();
  const std::size_t count = call_->splice_into(sink);
  download_.is_waiting &= count == 0;
  return count;
}

void UpstreamRequest::sample_latency() {
  if (!download_.latency) return;
  upstream().bulkhead.observe(*download_.latency, download_.began);
  download_.latency.reset();
}

void UpstreamRequest::judge_whole_body() {
  if (download_.awaits_verdict && download_.is_grpc) {
    const http::Headers* last = call_->trailers();
    judge_status(last != nullptr ? http::status_of_grpc(last->get(http::Field::grpc_status)) : 502, true);
  } else if (std::exchange(download_.awaits_verdict, false)) {
    Health::succeeded(*endpoint_);
    sample_latency();
    guards_.succeed();
  }
  timer_.clear();
  // Now and not at the release, so that a client that has its reply finds the slot free.
  guards_.release();
}

void UpstreamRequest::judge_cut_body(const http::Failure& cause, bool against_breaker) {
  if (!std::exchange(download_.awaits_verdict, false)) return;
  count_failure();
  blame_endpoint(Health::Fault::cut, cause.detail);
  if (against_breaker) guards_.fail_after_all(cause.detail);
}

/// For a body that its reader, or a timeout, has given up on.
void UpstreamRequest::judge_unfinished_body() {
  const bool owed_bytes = download_.has_length || !download_.framing.between_messages();
  if (owed_bytes && exchange_->failure.reason == Reason::upstream_timeout)
    return judge_cut_body(exchange_->failure);
  download_.awaits_verdict = false;
  // A reply that was on its way out, and may have stalled, shows nothing either way.
  if (!download_.is_grpc && !cut_ && !(owed_bytes && exchange_->failure)) guards_.succeed();
  sample_latency();
}

bool UpstreamRequest::can_end_with_status() const {
  return download_.is_grpc && !download_.has_length && download_.framing.between_messages();
}

bool UpstreamRequest::end_with(const http::Failure& cause) {
  if (!call_ || !can_end_with_status()) return false;
  cut(cause);
  return true;
}

void UpstreamRequest::cut(http::Failure cause) {
  cut_ = std::move(cause);
  release();
  reader_.wake();
}

/// A reset would reach a gRPC client as INTERNAL, whatever the cause.
Piece UpstreamRequest::last_piece() {
  if (!can_end_with_status()) return {{}, Piece::State::failed};
  exchange_->cut(cut_);
  const http::ReasonInfo& about = http::info(exchange_->failure.reason);
  own_trailers_.clear();
  own_trailers_.add_number("grpc-status", about.grpc_status);
  own_trailers_.add("grpc-message", about.name);
  return {{}, Piece::State::last};
}

void UpstreamRequest::release() {
  if (download_.awaits_verdict) judge_unfinished_body();
  timer_.clear();
  cancel_wake();
  end_attempt();
  guards_.release();
}

}  // namespace tidegate::upstream
