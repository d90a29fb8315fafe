#include "tidegate/cache/storability.hpp"

#include <algorithm>

#include "tidegate/base/text.hpp"
#include "tidegate/http/header_values.hpp"
#include "tidegate/http/reason.hpp"

namespace tidegate::cache {

namespace {

constexpr auto obstacles = std::to_array<ObstacleInfo>({
    {"", ""},
    {"status", "its status is never stored"},
    {"no-store", "it says no-store"},
    {"private", "it says private"},
    {"set-cookie", "it has Set-Cookie"},
    {"vary", "its Vary is *, or is over 1,024 bytes"},
    {"event-stream", "it is an event stream"},
    {"no-freshness", "it is never fresh, by what it says or for want of a ttl"},
    {"credential",
     "it says neither public nor s-maxage, and the gateway has not verified the credential itself"},
    {"changed-request", "a filter after the cache changed the request in a way that it depends on"},
    {"too-large", "it is over max_object, or over half of max_size"},
    {"no-room", "replies under way take half of max_size"},
    {"trailers", "it has trailers"},
});

/// These answer a request's own conditions, or are ruled out by RFC 6585.
bool is_never_stored(int status) {
  constexpr std::array statuses{304, 412, 416, 428, 429, 431, 511};
  return status < 200 || std::ranges::find(statuses, status) != statuses.end();
}

// Beast also names 444, 499 and 599.
bool is_registered(int status) {
  return status != 444 && status != 499 && status <= 511 && !http::status_text(status).empty();
}

}  // namespace

const ObstacleInfo& info(Obstacle obstacle) {
  return obstacles[static_cast<std::size_t>(obstacle)];
}

Obstacle obstacle_in(const http::Response& response, const Directives& directives, const Freshness& freshness,
                     const Defaults& defaults) {
  constexpr std::size_t max_vary = 1024;
  const http::Headers& headers = response.headers;
  if (is_never_stored(response.status)) return Obstacle::status;
  if (directives.must_understand ? !is_registered(response.status) : directives.no_store)
    return Obstacle::no_store;
  // Backends that stood behind Varnish or nginx say it so.
  if (http::lists_token(headers, "Surrogate-Control", "no-store") || headers.find("X-Accel-Expires") == "0")
    return Obstacle::no_store;
  if (directives.is_private) return Obstacle::is_private;
  if (headers.find("Set-Cookie")) return Obstacle::set_cookie;
  const std::string_view vary = headers.joined("Vary").value_or("");
  if (contains(vary, "*") || vary.size() > max_vary) return Obstacle::vary;
  if (iequals(http::media_type(headers), "text/event-stream")) return Obstacle::event_stream;
  const bool is_of_use = freshness.is_ever_fresh(defaults) || freshness.is_ever_served_stale(defaults) ||
                         headers.find("ETag") || headers.find("Last-Modified");
  return freshness.is_cacheable() && is_of_use ? Obstacle::none : Obstacle::no_freshness;
}

bool is_per_request(const http::Header& header) {
  const std::string_view name = header.name;
  return header.field == http::Field::x_request_id || istarts_with(name, "RateLimit") ||
         istarts_with(name, "X-RateLimit") || istarts_with(name, "X-Rate-Limit") ||
         iequals(name, "Authentication-Info") || iequals(name, "Proxy-Authentication-Info");
}

}  // namespace tidegate::cache
