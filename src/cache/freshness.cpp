#include "tidegate/cache/freshness.hpp"

#include <algorithm>

#include "tidegate/base/text.hpp"
#include "tidegate/http/header_values.hpp"

namespace tidegate::cache {

namespace {

/// RFC 9110, section 15.1.
bool is_cacheable_by_default(int status) {
  constexpr std::array statuses{200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501};
  return std::ranges::find(statuses, status) != statuses.end();
}

Duration bounded(Micros span) {
  return std::clamp<Micros>(span, 0, to_micros(longest_span)) * 1us;
}

}  // namespace

Freshness::Freshness(const http::Response& response, const Directives& directives, const Timing& timing)
    : received_(timing.received),
      stated_lifetime_(directives.s_maxage ? directives.s_maxage : directives.max_age),
      stale_while_revalidate_(directives.stale_while_revalidate),
      stale_if_error_(directives.stale_if_error),
      takes_default_(directives.is_public || is_cacheable_by_default(response.status)),
      no_cache_(directives.no_cache),
      must_revalidate_(directives.must_revalidate || directives.proxy_revalidate || directives.no_cache),
      has_s_maxage_(directives.s_maxage) {
  const http::Headers& headers = response.headers;
  const Micros date = parse_http_date(headers.get(http::Field::date)).value_or(timing.received_at);
  const std::optional<std::string_view> expires = headers.joined("Expires");
  if (expires && !stated_lifetime_ && !directives.is_targeted)
    stated_lifetime_ = bounded(parse_http_date(*expires).value_or(date) - date);
  if (const std::optional<std::string_view> modified = headers.find("Last-Modified"))
    heuristic_lifetime_ =
        std::min<Duration>(bounded(date - parse_http_date(*modified).value_or(date)) / 10, 24h);

  std::string_view ages = headers.find("Age").value_or("");
  initial_age_ = parse_seconds(http::take_item(ages)).value_or(0s);
  // The route's own ttl runs from now, whatever the upstream's clock says.
  if (!stated_lifetime_) return;
  // A Date is cut to the second.
  const Duration apparent_age = bounded(timing.received_at - date - 1'000'000);
  initial_age_ = std::max(apparent_age, initial_age_ + (timing.received - timing.requested));
}

Duration Freshness::lifetime(const Defaults& defaults) const {
  if (no_cache_) return 0s;
  if (stated_lifetime_ || !takes_default_) return stated_lifetime_.value_or(0s);
  return defaults.is_heuristic ? heuristic_lifetime_ : defaults.ttl.value_or(0s);
}

// s-maxage forbids stale use, but an upstream that states a window beside it means that window.
Duration Freshness::stale_window(std::optional<Duration> own, Duration by_default) const {
  return must_revalidate_ ? 0s : own.value_or(has_s_maxage_ ? 0s : by_default);
}

bool Freshness::is_ever_served_stale(const Defaults& defaults) const {
  return stale_window(stale_while_revalidate_, defaults.stale_while_revalidate) > 0s ||
         stale_window(stale_if_error_, defaults.stale_if_error) > 0s;
}

Freshness::Use Freshness::use_for(const Directives& request, const Defaults& defaults, Time now) const {
  if (request.no_cache || (request.max_age && age(now) >= *request.max_age)) return Use::must_validate;
  const Duration left = remaining(defaults, now);
  if (left > request.min_fresh.value_or(0s)) return Use::fresh;
  if (request.min_fresh || (request.max_age && !request.max_stale)) return Use::must_validate;
  if (-left < stale_window(stale_while_revalidate_, defaults.stale_while_revalidate))
    return Use::stale_while_revalidating;
  // Nobody has allowed the reuse of a reply that was never fresh, and it may be one caller's.
  const Duration asked = is_ever_fresh(defaults) ? request.max_stale.value_or(0s) : 0s;
  return -left < stale_window(std::nullopt, asked) ? Use::stale : Use::must_validate;
}

bool Freshness::can_replace_error(const Directives& request, const Defaults& defaults, Time now) const {
  const std::optional<Duration> asked = is_ever_fresh(defaults) ? request.stale_if_error : std::nullopt;
  const Duration window = stale_window(stale_if_error_, asked.value_or(defaults.stale_if_error));
  return window > 0s && -remaining(defaults, now) < window;
}

}  // namespace tidegate::cache
