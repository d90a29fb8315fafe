#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "tidegate/cache/request_terms.hpp"
#include "tidegate/cache/selector.hpp"
#include "tidegate/cache/storability.hpp"
#include "tidegate/cache/validation.hpp"
#include "tidegate/http/header_values.hpp"
#include "tidegate/http/value_template.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"
#include "tidegate/routing/reverse_mapping.hpp"
#include "tidegate/telemetry/trace_context.hpp"
#include "tidegate/upstream/sticky.hpp"

// An input is a request's headers, an empty line, and then a reply's head.

namespace tidegate::test {

namespace {

void take_heads(std::string_view input, http::Request& request, http::Response& response) {
  request.method = "GET";
  request.target = "/wiki/page?lang=en";
  request.headers = take_headers(input);
  const http_client::Response reply = reply_in(input);
  response.status = reply.status;
  response.headers = reply.headers;
  response.length = http::parse_digits(reply.headers.get(http::Field::content_length));
}

void check_freshness(const http::Request& request, const http::Response& response) {
  constexpr Micros received_at = 1'800'000'000'000'000;
  const Time received(1h);
  const auto asked = cache::RequestTerms::of(request).directives;
  const auto directives = cache::Directives::of_response(response.headers);
  const cache::Freshness freshness(response, directives, {received - 1s, received, received_at});
  require(freshness.age(received) >= 0s, "no age is negative");
  for (const cache::Defaults& defaults : {cache::Defaults{}, cache::Defaults{{}, true, 1min, 1h}}) {
    const cache::Obstacle obstacle = cache::obstacle_in(response, directives, freshness, defaults);
    require(!directives.is_private || obstacle != cache::Obstacle::none, "a private reply is not stored");
    const Time now = received + 1min;
    require(freshness.use_for(asked, defaults, now) != cache::Freshness::Use::fresh ||
                freshness.remaining(defaults, now) >= 0s,
            "a fresh reply has time left");
    freshness.can_replace_error(asked, defaults, now);
  }
}

void check_trace(const http::Headers& headers) {
  using telemetry::TraceContext;
  for (const telemetry::Propagation formats : {telemetry::Propagation{.w3c = true}, {.b3 = true}}) {
    const TraceContext context = TraceContext::extract(headers, formats, headers.text);
    if (!context.trace) continue;
    http::Headers sent = headers;
    context.inject(sent, formats, context.parent);
    const TraceContext next = TraceContext::extract(sent, formats, sent.text);
    require(next.trace.bytes == context.trace.bytes && next.parent.bytes == context.parent.bytes &&
                next.state == context.state && next.is_sampled == context.is_sampled.value_or(false),
            "the next hop sees the same trace");
  }
}

void check_sticky(http::Exchange& exchange) {
  constexpr std::uint64_t token = 42;
  const upstream::StickyOptions sticky{.cookie = "pin"};
  sticky.read(exchange.request, "app");
  sticky.pin(exchange, "app", token);
  std::string_view line = std::prev(exchange.response.headers.end())->value;
  http::Request next;
  next.headers.add("Cookie", take_until(line, ';'));
  require(sticky.read(next, "app") == token, "a client that was pinned stays so");
}

void check_reverse_mapping(http::Exchange& exchange) {
  constexpr std::array<std::string_view, 1> endpoints = {"10.0.0.1:8080"};
  exchange.info.host = exchange.request.headers.get(http::Field::host);
  exchange.info.path = exchange.request.path();
  exchange.request.host = "wiki.internal";
  const http::Headers sent = exchange.response.headers;
  for (const auto& [outer, inner] : {std::pair{"/wiki", "/"}, {"/", "/app"}}) {
    exchange.response.headers = sent;
    routing::ReverseMapping({.prefixes = {outer}}, {.change = {.prefix = inner}}, endpoints, exchange)
        .apply();
    const auto leaves_host = [](const http::Headers& headers) {
      const std::string_view location = headers.find("Location").value_or("");
      return location.starts_with("//") || location.starts_with("/\\");
    };
    require(leaves_host(sent) || !leaves_host(exchange.response.headers), "a path does not become a host");
  }
}

/// Each value of the reply also stands for a template of the config.
void check_templates(http::Exchange& exchange) {
  for (const http::Header& header : exchange.response.headers) {
    const http::ValueTemplate value(header.value, {"id"}, http::ValueTemplate::Stage::reply);
    require(http::is_field_value(value.fill_header(exchange, {"all", 200}).value_or("")),
            "a filled template can stand in a header");
  }
}

}  // namespace

void fuzz_cache_headers(std::string_view input) {
  http::Request request;
  http::Response response;
  take_heads(input, request, response);
  check_freshness(request, response);

  auto selector = cache::Selector::of(response.headers, cache::Selector::Audience::same_caller);
  selector.has_credentials = true;
  std::string key;
  selector.append_variant(key, request.headers, {});

  cache::is_not_modified(request.headers, response);
  http::Headers stored = response.headers;
  require(cache::update_from(response.headers, stored), "a reply's own head validates it");
  if (const std::optional<cache::ByteRange> range = cache::range_of(request.headers, response)) {
    require(range->size <= response.length && range->first <= *response.length - range->size,
            "a range lies within the body");
    cache::make_partial(response, *range);
  }
}

void fuzz_proxy_headers(std::string_view input) {
  worker().call([&] {
    const proxy::SimulatedExchange exchange;
    take_heads(input, exchange->request, exchange->response);
    exchange->params.emplace_back("id", "7");
    check_trace(exchange->request.headers);
    check_templates(*exchange);
    check_reverse_mapping(*exchange);
    check_sticky(*exchange);
  });
}

}  // namespace tidegate::test
