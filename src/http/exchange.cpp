#include "tidegate/http/exchange.hpp"

#include <atomic>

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

  ~Pool() {
    for (Exchange* exchange : idle) exchange->retire();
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
    auto made = std::make_unique<Exchange>();
    idle.push_back(made.get());
    net::Worker::current().spawn(drive(std::move(made)));
  }
  ExchangePtr exchange(idle.back());
  idle.pop_back();
  exchange->requester_ = &requester;
  exchange->info.arrived = exchange->last_activity = net::now();
  return exchange;
}

Task<> Exchange::drive(std::unique_ptr<Exchange> self) {
  while (self->stage_ != Stage::retired) {
    if (self->stage_ == Stage::starting) {
      self->stage_ = Stage::handling;
      try {
        co_await self->handler_->handle(*self);
      } catch (const Stopped&) {
        self->refuse_as_stopped();
      } catch (const std::exception& error) {
        log::error("a request failed: {}", error.what());
        self->refuse(Reason::internal_error, error.what());
      }
      self->stage_ = Stage::answered;
      self->timer_.clear();
      if (!self->inside_start_) self->requester_->wake();
    }
    co_await self->resume_point_.wait();
  }
}

void Exchange::start(Handler& handler) {
  handler_ = &handler;
  stage_ = Stage::starting;
  inside_start_ = true;
  resume_point_.resume();
  inside_start_ = false;
}

void Exchange::run() {
  if (stage_ == Stage::handling) resume_point_.resume();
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
    while (stage_ == Stage::handling) resume_point_.resume();
    inside_start_ = false;
  }
  // The response's source may be reading the request's body.
  response.body.reset();
  request.body.reset();
  if (stage_ == Stage::answered) handler_->finished(*this);
  for (const auto& attachment : attachments_) {
    if (attachment && std::exchange(attachment->in_use, false)) attachment->reset();
  }
  request.clear();
  response.clear();
  info = {};
  params.clear();
  withheld.clear();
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
  resume_point_.resume();
}

std::string_view Exchange::request_id() {
  if (request_id_.empty()) request_id_ = request.headers.get(Field::x_request_id);
  if (request_id_.empty()) request_id_ = make_request_id(request.headers.text);
  return request_id_;
}

void Exchange::reply(int status, std::string_view body, std::string_view content_type) {
  response.clear();
  response.status = status;
  response.headers.add(Field::date, "Date", keep(http_date()));
  if (!content_type.empty()) response.headers.add(Field::content_type, "Content-Type", content_type);
  if (is_bodiless(status)) return;
  response.length = body.size();
  if (!body.empty() && request.method != "HEAD") response.body = text_body_.lend(body);
}

void Exchange::refuse(Reason reason, std::string_view detail, int status) {
  const ReasonInfo& about = http::info(reason);
  failure = {reason, std::string(detail)};
  if (status == 0) status = about.status;
  if (request.is_grpc()) {
    reply(200, {}, "application/grpc");
    response.length.reset();
    response.headers.add_number("grpc-status", about.grpc_status);
    response.headers.add("grpc-message", about.name);
  } else {
    const std::string problem = json_object([&](JsonWriter& json) {
      json.member("status", status);
      json.member("title", status_text(status));
      json.member("reason", about.name);
      json.member("request_id", request_id());
      // Other causes may tell of what is behind the gateway.
      if (reason == Reason::bad_request && !failure.detail.empty()) json.member("detail", failure.detail);
    });
    reply(status, request.headers.text.join({problem, "\n"}), "application/problem+json");
  }
  response.headers.add("Tidegate-Reason", about.name);
  response.headers.add("Proxy-Status",
                       response.headers.text.join({"tidegate; error=", proxy_error(failure)}));
}

}  // namespace tidegate::http
