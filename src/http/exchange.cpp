#include "tidegate/http/exchange.hpp"

#include <atomic>

#include <boost/asio/this_coro.hpp>

#include "tidegate/base/exception.hpp"
#include "tidegate/base/json_writer.hpp"
#include "tidegate/base/log.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::http {

namespace {

/// A random UUID.
std::string_view make_request_id(Arena& arena) {
  constexpr std::size_t size = 36;
  constexpr std::string_view digits = "0123456789abcdef";
  char* const text = arena.allocate(size);
  std::uint64_t high = thread_random().next();
  std::uint64_t low = thread_random().next();
  for (std::size_t i = 0; i < 16; ++i, high >>= 4, low >>= 4) {
    text[i] = digits[high & 15];
    text[i + 20] = digits[low & 15];
  }
  text[16] = text[8];
  text[17] = text[13];
  text[19] = digits[8 + (text[14] & 3)];
  text[8] = text[13] = text[18] = text[23] = '-';
  text[14] = '4';
  return {text, size};
}

}  // namespace

/// Idle exchanges, each with its coroutine parked, because starting one costs more than a small request's
/// parsing.
struct Exchange::Pool {
  static constexpr std::size_t max_idle = 1024;

  ~Pool() { clear(); }

  void clear() {
    for (Exchange* exchange : std::exchange(idle, {})) exchange->retire();
  }

  std::vector<Exchange*> idle;
};

void EndExchange::operator()(Exchange* exchange) const {
  exchange->end();
}

std::size_t Exchange::next_attachment_index() {
  static std::atomic<std::size_t> count = 0;
  return count++;
}

ExchangePtr Exchange::create(Requester& requester) {
  std::vector<Exchange*>& idle = net::Worker::local<Pool>().idle;
  if (idle.empty()) {
    const auto made = std::make_shared<Exchange>();
    made->self_ = made;
    made->task_.start(drive(made));
    idle.push_back(made.get());
  }
  ExchangePtr exchange(idle.back());
  idle.pop_back();
  exchange->requester_ = &requester;
  exchange->info.arrived = exchange->last_activity = net::now();
  return exchange;
}

void Exchange::release_spare() {
  net::Worker::local<Pool>().clear();
}

std::size_t Exchange::held_bytes(net::SocketBuffers sockets) const {
  // With its coroutines' frames and its usual attachments.
  constexpr std::size_t fixed_size = 6 * 1024;
  std::size_t bytes = fixed_size + info.bytes_held_by_filters;
  for (const Headers* headers : {&request.headers, &response.headers})
    bytes += headers->text.capacity() + headers->size() * sizeof(Header);
  for (const auto& attachment : attachments_) {
    if (attachment && attachment->in_use) bytes += attachment->held_bytes(sockets);
  }
  return bytes;
}

Task<> Exchange::drive(std::shared_ptr<Exchange> self) {  // NOLINT(performance-unnecessary-value-param)
  // Asio destroys a coroutine whose operation drops its completion handler.
  const auto answer_if_lost = [](Exchange* exchange) {
    if (exchange->stage_ != Stage::handling) return;
    exchange->task_.detach();
    exchange->stop(Reason::internal_error, "the handler awaited an operation that can never complete");
    exchange->abandon_handler();
    exchange->requester_->wake();
  };
  const std::unique_ptr<Exchange, decltype(answer_if_lost)> on_destruction(self.get(), answer_if_lost);
  // Otherwise each co_await throws once cancelled, and a handler that catches all and tries again never
  // yields.
  co_await boost::asio::this_coro::throw_if_cancelled(false);
  while (self->stage_ != Stage::retired) {
    if (self->stage_ == Stage::starting) {
      self->stage_ = Stage::handling;
      try {
        co_await self->handler_->handle(*self);
      } catch (...) {
        self->refuse_for_exception("the handler");
      }
      if (std::exchange(self->cancelled_, false)) co_await boost::asio::this_coro::reset_cancellation_state();
      self->stage_ = Stage::answered;
      self->timer_.clear();
      if (!self->inside_start_) self->requester_->wake();
    }
    co_await self->resume_point_.wait();
  }
}

void Exchange::start(Handler& handler) {
  handler_ = &handler;
  if (request.body) request.body = client_body_.lend(std::move(request.body), request.length);
  stage_ = Stage::starting;
  inside_start_ = true;
  resume_point_.resume();
  inside_start_ = false;
}

void Exchange::run() {
  if (stage_ != Stage::handling) return;
  if (wait_limit_timer_.expired()) [[unlikely]] {
    wait_limit_timer_.clear();
    stop(Reason::internal_error, fmt::format("{} was still waiting after {}", wait_limit_.second,
                                             format_duration(wait_limit_.first.value())));
  }
  resume_point_.resume();
  if (stopped() && stage_ == Stage::handling) [[unlikely]]
    cancel_handler();
}

Exchange::WaitLimit::WaitLimit(Exchange& exchange, std::optional<Duration> span, std::string_view who)
    : exchange_(exchange), outer_(std::exchange(exchange.wait_limit_, {span, who})) {
  exchange_.restart_wait_limit();
}

Exchange::WaitLimit::~WaitLimit() {
  exchange_.wait_limit_ = outer_;
  exchange_.restart_wait_limit();
}

void Exchange::restart_wait_limit() {
  wait_limit_timer_.set(wait_limit_.first ? net::now() + *wait_limit_.first : never);
}

// The handler awaits something other than the exchange, and so knows nothing of the stop.
void Exchange::cancel_handler() {
  // Enough for a cancelled operation to complete, and the handler to unwind.
  constexpr Duration grace = 100ms;
  if (!std::exchange(cancelled_, true)) {
    timer_.set_after(grace);
    task_.cancel();
  } else if (timer_.expired()) {
    abandon_handler();
    requester_->wake();
  }
}

void Exchange::abandon_handler() {
  task_.abandon();
  abandoned_ = true;
  stage_ = Stage::answered;
  refuse_as_stopped();
}

void Exchange::stop(Reason reason, std::string_view detail) {
  if (stopped()) return;
  stop_ = {reason, std::string(detail)};
  wake();
}

void Exchange::cut(const Failure& cause) {
  if (!failure) failure = stopped() ? stop_ : cause;
}

Task<> Exchange::sleep_until(Time deadline) {
  while (net::now() < deadline && !stopped()) co_await wait(deadline);
}

void Exchange::end() {
  if (stage_ == Stage::handling) {
    stop(Reason::client_closed);
    inside_start_ = true;
    while (stage_ == Stage::handling && resume_point_.is_waiting()) resume_point_.resume();
    inside_start_ = false;
    if (stage_ == Stage::handling) abandon_handler();
  }
  // The response's source may be reading the request's body.
  response.body.reset();
  request.body.reset();
  if (stage_ == Stage::answered) handler_->finished(*this);
  if (!abandoned_) states_.clear();
  for (const auto& attachment : attachments_) {
    if (attachment && std::exchange(attachment->in_use, false))
      abandoned_ ? attachment->abandon() : attachment->reset();
  }
  client_body_.release();
  abandoned_ ? self_.reset() : recycle();
}

void Exchange::recycle() {
  request.clear();
  response.clear();
  info = {};
  params.clear();
  stripped_credentials.clear();
  failure.reason = Reason::none;
  failure.detail.clear();
  if (stop_) stop_ = {};
  idle_limit = default_idle_limit;
  request_id_ = {};
  stage_ = Stage::idle;
  cancel_wake();
  std::vector<Exchange*>& idle = net::Worker::local<Pool>().idle;
  if (idle.size() == Pool::max_idle) return retire();
  idle.push_back(this);
}

void Exchange::retire() {
  stage_ = Stage::retired;
  task_.detach();
  const auto keep_alive = std::move(self_);
  resume_point_.resume();
}

std::string_view Exchange::request_id() {
  if (request_id_.empty()) request_id_ = request.headers.get(Field::x_request_id);
  if (request_id_.empty()) request_id_ = make_request_id(request.headers.text);
  return request_id_;
}

void Exchange::reply_borrowed(int status, std::string_view body, std::string_view content_type) {
  response.clear();
  response.status = status;
  response.origin = Response::Origin::gateway;
  response.headers.add_borrowed(Field::date, "Date", keep(http_date()));
  if (!content_type.empty()) response.headers.add_borrowed(Field::content_type, "Content-Type", content_type);
  if (is_bodiless(status)) return;
  response.length = body.size();
  if (!body.empty() && request.method != "HEAD") response.body = text_body_.lend(body);
}

void Exchange::refuse_for_exception(std::string_view thrower) {
  if (stopped()) return refuse_as_stopped();
  const std::string cause = describe_current_exception(thrower);
  static log::Throttle throttle;
  if (throttle.allows(net::now())) log::error("a request failed: {}", cause);
  refuse(Reason::internal_error, cause);
}

void Exchange::refuse(Reason reason, std::string_view detail, int status) {
  const ReasonInfo& about = http::info(reason);
  failure = {reason, std::string(detail)};
  if (status == 0) status = about.status;
  if (request.is_grpc()) {
    reply_borrowed(200, {}, "application/grpc");
    response.length.reset();
    response.headers.add_number("grpc-status", about.grpc_status);
    response.headers.add_borrowed("grpc-message", about.name);
  } else {
    const std::string problem = json_object([&](JsonWriter& json) {
      json.member("status", status);
      json.member("title", status_text(status));
      json.member("reason", about.name);
      json.member("request_id", request_id());
      // Other causes may reveal what is behind the gateway.
      if (reason == Reason::bad_request && !failure.detail.empty()) json.member("detail", failure.detail);
    });
    reply_borrowed(status, request.headers.text.join({problem, "\n"}), "application/problem+json");
    response.origin = Response::Origin::problem;
  }
  response.headers.add_borrowed("Tidegate-Reason", about.name);
  response.headers.add_borrowed("Proxy-Status",
                                response.headers.text.join({"tidegate; error=", proxy_error(failure)}));
}

}  // namespace tidegate::http
