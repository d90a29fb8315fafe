#include "tidegate/http/whole_body.hpp"

#include <fmt/format.h>

namespace tidegate::http {

namespace {

class BufferedBody final : public TextBody {
 public:
  BufferedBody(std::string text, const Headers* last) : text_(std::move(text)) {
    if (last != nullptr) trailers_ = *last;
  }

  BodyPtr own() { return lend(text_); }
  const Headers* trailers() override { return trailers_.empty() ? nullptr : &trailers_; }
  void release() override { delete this; }

 private:
  const std::string text_;
  Headers trailers_;
};

template <class Message>
void set_body(Message& message, std::string text) {
  const Headers* trailers = message.body ? message.body->trailers() : nullptr;
  message.headers.remove_any(set_of(Field::content_length));
  message.length = text.size();
  // HTTP/1.1 carries trailers only with chunks.
  if (trailers != nullptr && !trailers->empty()) {
    message.length.reset();
  } else {
    message.headers.add_number("Content-Length", static_cast<std::int64_t>(text.size()));
  }
  message.body = (new BufferedBody(std::move(text), trailers))->own();
}

/// Returns why the body is not whole, if it is not.
Task<Failure> gather(Exchange& exchange, Body& body, std::size_t max_size, std::string& text,
                     bool is_request) {
  const Exchange::WaitLimit lifted(exchange);
  exchange.touch();
  while (!exchange.stopped()) {
    const Piece piece = body.peek(exchange);
    if (piece.failed())
      co_return body.failure() ? body.failure()
                               : Failure{is_request ? Reason::bad_request : Reason::upstream_reset};
    if (piece.bytes.size() > max_size - text.size())
      co_return Failure{
          is_request ? Reason::body_too_large : Reason::upstream_protocol,
          fmt::format("the {}'s body is over {} bytes", is_request ? "request" : "reply", max_size)};
    if (!piece.waiting()) {
      text += piece.bytes;
      exchange.info.bytes_held_by_filters += piece.bytes.size();
      body.consume(piece.bytes.size());
      exchange.touch();
      if (piece.is_last()) break;
    } else if (net::now() < exchange.idle_deadline()) {
      co_await exchange.wait(exchange.idle_deadline());
    } else {
      co_return Failure{is_request ? Reason::client_timeout : Reason::upstream_timeout,
                        fmt::format("the {} sent nothing for {}", is_request ? "client" : "upstream",
                                    format_duration(exchange.idle_limit))};
    }
  }
  co_return Failure{};
}

Task<std::optional<std::string>> read_body(Exchange& exchange, BodyPtr& body, std::size_t max_size,
                                           bool is_request) {
  std::string text;
  if (!body) co_return text;
  const Failure failure = co_await gather(exchange, *body, max_size, text, is_request);
  // The rest of the upload is not wanted.
  if (failure && is_request) exchange.stop(failure.reason, failure.detail);
  if (failure || exchange.stopped()) {
    exchange.stopped() ? exchange.refuse_as_stopped() : exchange.refuse(failure.reason, failure.detail);
    co_return std::nullopt;
  }
  body = (new BufferedBody(text, body->trailers()))->own();
  co_return text;
}

}  // namespace

Task<std::optional<std::string>> read_request_body(Exchange& exchange, std::size_t max_size) {
  // The client would otherwise wait for an upstream that has not been asked yet.
  Headers& headers = exchange.request.headers;
  if (exchange.request.body && headers.lists(Field::expect, "100-continue")) {
    headers.remove_any(set_of(Field::expect));
    exchange.interim(Response{.status = 100});
  }
  return read_body(exchange, exchange.request.body, max_size, true);
}

Task<std::optional<std::string>> read_response_body(Exchange& exchange, std::size_t max_size) {
  return read_body(exchange, exchange.response.body, max_size, false);
}

void set_request_body(Exchange& exchange, std::string text) {
  set_body(exchange.request, std::move(text));
}

void set_response_body(Exchange& exchange, std::string text) {
  set_body(exchange.response, std::move(text));
}

}  // namespace tidegate::http
