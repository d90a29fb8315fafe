#include "waits.hpp"

#include "tidegate/compression/decode.hpp"
#include "tidegate/http/whole_body.hpp"

namespace tidegate::script {

namespace {

using compression::DecodeResult;
using http::Reason;

DecodeResult decode(const http::Headers& headers, std::string& body, std::size_t max_size) {
  return compression::decode(headers.joined("Content-Encoding").value_or(""), body, max_size);
}

/// Returns false, for a caller to pass on.
bool refuse_body(const RequestContext& request, DecodeResult result) {
  const bool is_response = request.wait == Wait::response_body;
  const bool is_too_large = result == DecodeResult::too_large;
  const std::string why =
      is_too_large ? fmt::format("is over the script's max_body, {} bytes", request.runner->options.max_body)
      : result == DecodeResult::malformed ? "is not in its Content-Encoding"
                                          : "has a Content-Encoding that cannot be decoded";
  request.exchange->refuse(is_response    ? Reason::upstream_protocol
                           : is_too_large ? Reason::body_too_large
                                          : Reason::bad_request,
                           fmt::format("the {}'s body {}", is_response ? "reply" : "request", why),
                           !is_response && result == DecodeResult::unknown_coding ? 415 : 0);
  return false;
}

/// The message keeps the bytes as they came.
bool take_body(RequestContext& request, std::string text) {
  const bool is_response = request.wait == Wait::response_body;
  http::Exchange& exchange = *request.exchange;
  const std::size_t max_size = request.runner->options.max_body;
  const DecodeResult result =
      text.size() > max_size
          ? DecodeResult::too_large
          : decode(is_response ? exchange.response.headers : exchange.request.headers, text, max_size);
  if (result != DecodeResult::done) return refuse_body(request, result);
  (is_response ? request.response_body : request.request_body) = KnownBody{std::move(text), true};

  return true;
}

Task<bool> read_body(RequestContext& request) {
  const bool is_response = request.wait == Wait::response_body;
  http::Exchange& exchange = *request.exchange;
  const std::size_t max_size = request.runner->options.max_body;
  if ((is_response ? exchange.response.length : exchange.request.length).value_or(0) > max_size)
    co_return refuse_body(request, DecodeResult::too_large);

  const auto read = is_response ? http::read_response_body : http::read_request_body;
  std::optional<std::string> text = co_await read(exchange, max_size);
  co_return text&& take_body(request, std::move(*text));
}

void take_call_result(RequestContext& request, const http::Fetch& fetch) {
  request.call_reply = nullptr;
  request.call_failure = http::info(fetch.failure().reason).name;
  if (fetch.failure()) return;

  auto reply =
      std::make_unique<Reply>(Reply{fetch.response().status, fetch.response().headers, fetch.body()});
  if (decode(reply->headers, reply->body, request.runner->options.max_body) != DecodeResult::done) {
    request.call_failure = http::info(Reason::upstream_protocol).name;
    return;
  }
  reply->headers.remove("Content-Encoding");
  reply->headers.remove_any(http::framing_fields);
  request.call_reply = std::move(reply);
}

Task<bool> make_call(RequestContext& request) {
  http::Exchange& exchange = *request.exchange;
  const std::unique_ptr<upstream::Subrequest> call = std::move(request.call);
  call->start(
      false, [&exchange] { exchange.wake(); }, request.runner->options.max_body);
  while (!call->fetch.finished() && !exchange.stopped()) co_await exchange.wait();
  if (exchange.stopped()) {
    exchange.refuse_as_stopped();
    co_return false;
  }
  take_call_result(request, call->fetch);
  co_return true;
}

}  // namespace

Task<bool> serve_wait(RequestContext& request) {
  if (request.wait == Wait::call) return make_call(request);
  return read_body(request);
}

bool simulate_wait(RequestContext& request) {
  if (request.wait == Wait::response_body) return false;
  if (request.wait == Wait::call) {
    request.call = nullptr;
    request.call_failure = "not_sent";
    return true;
  }
  // A simulated body is all there.
  http::Exchange& exchange = *request.exchange;
  std::string text;
  for (http::Piece piece; !piece.is_last(); exchange.request.body->consume(piece.bytes.size())) {
    piece = exchange.request.body->peek(exchange);
    text += piece.bytes;
  }
  http::set_request_body(exchange, text);
  return take_body(request, std::move(text));
}

}  // namespace tidegate::script
