#include "message_checks.hpp"

#include <fmt/format.h>

#include "tidegate/base/exception.hpp"

namespace tidegate::proxy {

using http::Piece;
using http::Reason;

namespace {

/// Fails, where a filter's body would throw, miss its length, or stall a request.
class CheckedBody final : public http::BodyWrapper, net::Job {
 public:
  /// `to_stop` is set for a request's body.
  CheckedBody(http::BodyPtr body, std::optional<std::uint64_t> length, http::Exchange* to_stop)
      : BodyWrapper(std::move(body)), left_(length), to_stop_(to_stop) {}

  Piece peek(net::Job& reader) override {
    Piece piece;
    guard([&] { piece = inner().peek(reader); });
    if (left_ && !piece.failed() &&
        (piece.bytes.size() > *left_ || (piece.is_last() && piece.bytes.size() < *left_)))
      fail("a filter's body does not have the announced length");
    if (!piece.waiting()) {
      stall_timer_.clear();
    } else if (to_stop_ != nullptr && !stall_timer_.is_set()) {
      stall_timer_.set_after(to_stop_->idle_limit + stall_margin);
    }
    return fault_ ? Piece{{}, Piece::State::failed} : piece;
  }

  void consume(std::size_t count) override {
    if (left_) *left_ -= count;
    guard([&] { inner().consume(count); });
  }

  const http::Headers* trailers() override {
    const http::Headers* last = nullptr;
    guard([&] { last = inner().trailers(); });
    return last;
  }

  bool end_with(const http::Failure& cause) override {
    bool can = false;
    guard([&] { can = inner().end_with(cause); });
    return can;
  }

  http::Failure failure() const override {
    try {
      return fault_ ? fault_ : inner().failure();
    } catch (...) {
      return {Reason::internal_error, describe_current_exception("a filter's body")};
    }
  }
  bool guarantees_length(std::optional<std::uint64_t> length) const override { return length == left_; }

 private:
  // Lets the client's idle timeout come first, even after the wait for a "100 Continue".
  static constexpr Duration stall_margin = 2s;

  // An upstream's timeouts pause while the upload waits, and the client's runs only while its body is read.
  void run() override {
    if (!stall_timer_.expired() || to_stop_->answered()) return;
    stall_timer_.set(to_stop_->idle_deadline() + stall_margin);
    if (stall_timer_.expired())
      fail("a filter's body gave nothing for " + format_duration(to_stop_->idle_limit));
  }

  void guard(const auto& step) {
    try {
      if (!fault_) step();
    } catch (...) {
      fail(describe_current_exception("a filter's body"));
    }
  }

  void fail(std::string_view why) {
    if (fault_) return;
    fault_ = {Reason::internal_error, std::string(why)};
    if (to_stop_ != nullptr) to_stop_->stop(Reason::internal_error, why);
  }

  std::optional<std::uint64_t> left_;
  http::Exchange* to_stop_;
  http::Failure fault_;
  net::Timer stall_timer_{*this};
};

/// What is wrong with the message, or empty text.
template <class Message>
std::string_view check_body(Message& message, bool needs_body, http::Exchange* to_stop) {
  if (!message.body && (message.length ? *message.length > 0 : needs_body)) return "dropped the body";
  if (message.headers.has(http::Field::content_length) &&
      (!message.length ||
       message.length != parse_number<std::uint64_t>(message.headers.get(http::Field::content_length))))
    return "left a Content-Length that is not the body's";
  if (message.body && !message.body->guarantees_length(message.length))
    message.body = http::make_body<CheckedBody>(std::move(message.body), message.length, to_stop);
  return {};
}

}  // namespace

bool check_request(http::Exchange& exchange, bool came_with_body) {
  const std::string_view fault = check_body(exchange.request, came_with_body, &exchange);
  if (!fault.empty())
    exchange.refuse(Reason::internal_error, fmt::format("on the way in, a filter {}", fault));
  return fault.empty();
}

void check_response(http::Exchange& exchange, std::string_view filter) {
  http::Response& response = exchange.response;
  std::string_view fault;
  if (response.status == 101 && exchange.request.tunnel != nullptr) {
    fault = check_body(response, true, nullptr);
  } else if (response.status < 200 || response.status > 999) {
    fault = "left no final status";
  } else if (http::is_bodiless(response.status) || exchange.request.method == "HEAD") {
    response.body.reset();
    if (response.status == 204) response.headers.remove_any(http::set_of(http::Field::content_length));
  } else {
    fault = check_body(response, response.needs_body, nullptr);
  }
  if (!fault.empty()) exchange.refuse(Reason::internal_error, fmt::format("{} {}", filter, fault));
}

}  // namespace tidegate::proxy
