#include "message_changes.hpp"

#include "tidegate/http/whole_body.hpp"

namespace tidegate::script {

using http::Field;

/// It has framing, but no content.
constexpr int reset_content = 205;

Checkpoint::Checkpoint(http::Exchange& exchange, Phase phase)
    : phase_(phase),
      head_(exchange.request),
      caller_(exchange.info.caller),
      upstream_(exchange.attach<UpstreamChoice>().upstream),
      status_(exchange.response.status),
      response_headers_(exchange.response.headers.begin(), exchange.response.headers.end()) {}

void Checkpoint::restore(http::Exchange& exchange) const {
  if (phase_ == Phase::request) {
    head_.restore(exchange.request);
    exchange.info.caller = caller_;
    exchange.attach<UpstreamChoice>().upstream = upstream_;
    return;
  }
  http::Response& response = exchange.response;
  response.status = status_;
  response.headers.remove_any(~0U);
  for (const auto& [field, name, value] : response_headers_)
    response.headers.add_borrowed(field, name, value);
}

void send_reply(RequestContext& request) {
  const std::unique_ptr<Reply> reply = std::move(request.reply);
  http::Exchange& exchange = *request.exchange;
  if (reply->status == reset_content) reply->body.clear();
  const bool needs_type = !reply->body.empty() && !reply->headers.has(Field::content_type);
  exchange.failure = {};
  exchange.reply(reply->status, reply->body, needs_type ? "text/plain; charset=utf-8" : "");
  // It may stand for a reply whose body the script has not seen.
  if (exchange.request.method == "HEAD" && reply->body.empty()) exchange.response.length.reset();
  for (const http::Header& header : reply->headers) {
    if (header.field != Field::date) exchange.response.headers.add(header.name, header.value);
  }
}

void commit_request(RequestContext& request) {
  KnownBody& body = request.request_body;
  if (!body.is_replaced) return;
  http::Exchange& exchange = *request.exchange;
  if (!body.was_read) exchange.request.body.reset();
  exchange.request.headers.remove_any(http::set_of(Field::expect));
  http::set_request_body(exchange, body.text.value());
}

void commit_response(RequestContext& request, int old_status) {
  http::Exchange& exchange = *request.exchange;
  http::Response& response = exchange.response;
  if (response.status != old_status) {
    response.phrase = {};
    if (old_status == 206) response.headers.remove("Content-Range");
    if (exchange.failure && response.status < 400) {
      exchange.failure = {};
      for (const char* name : {"Tidegate-Reason", "Proxy-Status"}) response.headers.remove(name);
    }
  }

  KnownBody& body = request.response_body;
  if (response.status == reset_content && old_status != reset_content) body = {"", body.was_read, true};
  if (http::is_bodiless(response.status) || (!body.is_replaced && !http::is_bodiless(old_status))) return;
  if (!body.was_read) response.body.reset();
  if (exchange.request.method != "HEAD")
    return http::set_response_body(exchange, std::move(body.text).value_or(""));
  // The script has not seen the body that a GET would have, so the length of its own means nothing.
  response.headers.remove_any(http::set_of(Field::content_length));
  response.length.reset();
}

}  // namespace tidegate::script
