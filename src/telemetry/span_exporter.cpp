#include "tidegate/telemetry/span_exporter.hpp"

#include <algorithm>

#include "export_request.hpp"
#include "export_result.hpp"
#include "tidegate/base/backoff.hpp"
#include "tidegate/base/events.hpp"
#include "tidegate/http1/http1.hpp"
#include "tidegate/http2/http2.hpp"

namespace tidegate::telemetry {

using Kind = ExportResult::Kind;

namespace {

constexpr std::size_t max_reply_size = 64 * 1024;

}  // namespace

void SpanExporter::configure(std::shared_ptr<const TracingOptions> options) {
  if (!options) return;
  const bool has_changed = !options_ || config::to_json(*options) != config::to_json(*options_);
  options_ = std::move(options);
  if (!has_changed) return;
  pool_.reset();
  addresses_.clear();
  retry_at_ = throttled_until_ = collect_at_ = next_warning_ = {};
  failures_ = 0;
  wake();
}

void SpanExporter::flush(std::function<void()> done) {
  on_flushed_ = std::move(done);
  flush_by_ = net::now() + max_flush_time;
  retry_at_ = throttled_until_;
  collect_at_ = {};
  wake();
}

SpanExporter::Report SpanExporter::report() const {
  Report report = report_;
  report.queue_full = queue_.dropped();
  report.queued_bytes = queue_.bytes();
  for (const SpanQueue::Chunk& chunk : batch_) report.queued_bytes += chunk.bytes.size();
  return report;
}

void SpanExporter::run() {
  if (options_ && net::now() >= collect_at_) {
    queue_.collect();
    collect_at_ = net::now() + options_->interval;
    is_due_ = true;
  }
  if (batch_.empty()) take_batch();
  if (on_flushed_ && (batch_.empty() || std::max(net::now(), retry_at_) >= flush_by_)) return end_flush();
  if (!options_) return;
  if (!batch_.empty() && !is_sending_ && net::now() >= retry_at_) send();
  timer_.set(std::min({collect_at_, flush_by_, batch_.empty() || is_sending_ ? never : retry_at_}));
}

void SpanExporter::take_batch() {
  if (!is_due_ && queue_.bytes() < SpanQueue::full_batch_size) return;
  batch_ = queue_.take(max_batch_size);
  batch_began_ = net::now();
  is_due_ &= queue_.bytes() > 0;
}

void SpanExporter::send() {
  is_sending_ = true;
  if (pool_ || !addresses_.empty()) return post_to_next_address();
  const std::string& host = options_->otlp.value().host;
  resolver_.resolve(host, lifetime_.guard([this, host](const net::Resolver::Answer& answer) {
    if (host != options_->otlp.value().host) return send();
    if (answer.addresses.empty())
      return take({Kind::unanswered, fmt::format("{} does not resolve: {}", host, answer.error)});
    addresses_ = answer.addresses;
    std::rotate(addresses_.begin(), addresses_.begin() + failures_ % std::ssize(addresses_),
                addresses_.end());
    post_to_next_address();
  }));
}

void SpanExporter::post_to_next_address() {
  const http::Url& url = options_->otlp.value();
  const bool is_grpc = options_->protocol == TracingOptions::Protocol::grpc;
  if (!pool_) {
    const auto tls =
        url.tls ? std::make_shared<net::TlsClient>(options_->tls.value_or(net::TlsClientOptions{}), url.host)
                : nullptr;
    pool_ =
        (is_grpc ? http2::make_pool : http1::make_pool)({{addresses_.back(), url.port}, tls, url.authority});
    addresses_.pop_back();
  }
  fetch_ = std::make_unique<http::Fetch>();
  fill_export_request(*fetch_, *options_, batch_, body_);
  fetch_->start(pool_, {options_->timeout, max_reply_size, true}, [this, is_grpc] {
    const ExportResult result = ExportResult::of(*fetch_, is_grpc);
    fetch_.reset();
    // Another of its addresses may do better.
    if (result.may_be_retried()) pool_.reset();
    if (result.kind == Kind::unanswered && !addresses_.empty()) return post_to_next_address();
    addresses_.clear();
    take(result);
  });
}

void SpanExporter::take(const ExportResult& result) {
  is_sending_ = false;
  wake();
  const std::uint64_t spans = batch_spans();
  if (result.may_be_retried()) {
    throttled_until_ = net::now() + std::min(result.retry_after.value_or(0s), max_retry_time);
    retry_at_ = std::max(net::now() + backoff_with_jitter(500ms, failures_++, 30s), throttled_until_);
    // One missing reply may be no more than a connection that had been closed.
    if (failures_ > 1 || result.kind == Kind::deferred) note_error(result.error);
    if (retry_at_ - batch_began_ <= max_retry_time) return;
    report_.unreachable += spans;
  } else {
    const std::uint64_t rejected =
        result.kind == Kind::refused ? spans : std::min(result.rejected_spans, spans);
    report_.rejected += rejected;
    report_.exported += spans - rejected;
    failures_ = 0;
    note_error(result.error);
  }
  queue_.recycle(std::exchange(batch_, {}));
}

void SpanExporter::note_error(std::string error) {
  const std::string& collector = options_->otlp.value().authority;
  // A cause may differ each time, if it counts something.
  if (!error.empty() && (report_.error.empty() || (error != warned_of_ && net::now() >= next_warning_))) {
    events::warn(events::Kind::tracing, "cannot export spans to {}: {}", collector, error);
    warned_of_ = error;
    next_warning_ = net::now() + 1min;
  }
  if (error.empty() && !report_.error.empty())
    events::info(events::Kind::tracing, "{} takes spans again", collector);
  report_.error = std::move(error);
}

void SpanExporter::end_flush() {
  std::uint64_t lost = batch_spans();
  for (const SpanQueue::Chunk& chunk : queue_.take(SpanQueue::max_bytes)) lost += chunk.spans;
  if (lost > 0) log::warn("{} spans were not exported before the exit", lost);
  flush_by_ = never;
  timer_.clear();
  std::exchange(on_flushed_, {})();
}

std::uint64_t SpanExporter::batch_spans() const {
  std::uint64_t spans = 0;
  for (const SpanQueue::Chunk& chunk : batch_) spans += chunk.spans;
  return spans;
}

}  // namespace tidegate::telemetry
