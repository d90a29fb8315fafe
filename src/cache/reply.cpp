#include "reply.hpp"

#include <fmt/format.h>

#include "content_reader.hpp"
#include "resuming_body.hpp"
#include "tidegate/cache/validation.hpp"
#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::cache {

namespace {

std::int64_t whole_seconds(Duration span) {
  return std::chrono::floor<std::chrono::seconds>(span).count();
}

void add_status(const RouteCache& cache, http::Exchange& exchange, Result result, std::string_view value) {
  count(cache, exchange, result);
  exchange.response.headers.add_borrowed(http::Field::other, "Cache-Status", value);
}

}  // namespace

bool add_content(const Query& query, const std::shared_ptr<Content>& content, bool is_own_call) {
  const http::Headers& asked = query.exchange.request.headers;
  http::Response& response = query.exchange.response;
  if (query.terms.is_conditional && is_not_modified(asked, response)) {
    make_not_modified(response);
    return true;
  }
  if (http::is_bodiless(response.status)) return true;
  response.length = content->length();
  if (query.is_head()) return true;
  const std::optional<ByteRange> range = query.terms.has_range ? range_of(asked, response) : std::nullopt;
  if (range) make_partial(response, *range);
  if (response.length == 0) return true;
  response.body = ContentReader::open(content, *query.cache.store, {range, !response.length, is_own_call});
  if (response.body && !response.length)
    response.body = make_resuming(std::move(response.body), query.exchange, query.rest);
  return response.body != nullptr;
}

bool reply_with(const Query& query, const Entry& entry) {
  http::Response& response = query.exchange.response;
  entry.note_hit();
  entry.head.copy_to(response);
  response.headers.add_number(
      "Age", whole_seconds(std::min<Duration>(entry.freshness.age(net::now()), longest_span)));
  if (add_content(query, entry.content)) return true;
  response.clear();
  return false;
}

void count(const RouteCache& cache, http::Exchange& exchange, Result result) {
  cache.stats->results.add(result);
  telemetry::RequestRecord::of(exchange).cache = result_names[static_cast<std::size_t>(result)];
}

void reply_in_place_of(std::string_view error, const Query& query, const Entry& entry,
                       std::string_view parameters) {
  reply_with(query, entry);
  report(query, Result::stale, fmt::format("{}; detail={}", parameters, error), entry);
  telemetry::RequestRecord::of(query.exchange).stale_for = error;
}

void report(const RouteCache& cache, http::Exchange& exchange, Result result, std::string_view parameters) {
  add_status(cache, exchange, result, exchange.response.headers.text.join({"tidegate; ", parameters}));
}

void report(const Query& query, Result result, std::string_view parameters, const Entry& entry) {
  const fmt::format_int ttl(
      whole_seconds(entry.freshness.remaining(query.cache.options.defaults, net::now())));
  add_status(query.cache, query.exchange, result,
             query.exchange.response.headers.text.join(
                 {"tidegate; ", parameters, "; ttl=", {ttl.data(), ttl.size()}}));
}

}  // namespace tidegate::cache
