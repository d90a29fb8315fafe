#pragma once

#include <optional>
#include <string_view>

#include "tidegate/base/time.hpp"
#include "tidegate/http/headers.hpp"

namespace tidegate::cache {

/// What a Cache-Control says (RFC 9111, section 5.2, and RFC 5861).
struct Directives {
  /// A number that is malformed counts as 0, and of repeated ones the least counts.
  static Directives parse(std::string_view value);
  /// A valid CDN-Cache-Control takes the place of Cache-Control and Expires (RFC 9213).
  static Directives of_response(const http::Headers& headers);

  std::optional<Duration> max_age;
  std::optional<Duration> s_maxage;
  std::optional<Duration> stale_while_revalidate;
  std::optional<Duration> stale_if_error;
  std::optional<Duration> max_stale;
  std::optional<Duration> min_fresh;
  bool no_store = false;
  bool no_cache = false;
  bool is_private = false;
  bool is_public = false;
  bool must_revalidate = false;
  bool proxy_revalidate = false;
  bool must_understand = false;
  bool only_if_cached = false;
  /// Whether they come from CDN-Cache-Control.
  bool is_targeted = false;
};

/// RFC 9111's bound for any number of seconds.
inline constexpr std::chrono::seconds longest_span{std::int64_t{1} << 31};

/// Nothing unless it is all digits.
std::optional<Duration> parse_seconds(std::string_view text);

}  // namespace tidegate::cache
