#pragma once

#include <array>
#include <string_view>

#include "tidegate/cache/directives.hpp"
#include "tidegate/cache/freshness.hpp"
#include "tidegate/http/message.hpp"

namespace tidegate::cache {

/// Why a reply is not stored.
enum class Obstacle : std::uint8_t {
  none,
  status,
  no_store,
  is_private,
  set_cookie,
  vary,
  event_stream,
  no_freshness,
  credential,
  changed_request,
  too_large,
  no_room,
  trailers,
};

struct ObstacleInfo {
  /// For Cache-Status.
  std::string_view token;
  /// For `explain`.
  std::string_view text;
};

const ObstacleInfo& info(Obstacle obstacle);

/// What the head alone has against storing it (RFC 9111, section 3).
Obstacle obstacle_in(const http::Response& response, const Directives& directives, const Freshness& freshness,
                     const Defaults& defaults);

/// Whether a header is about one request, so that no other may get it.
bool is_per_request(const http::Header& header);

}  // namespace tidegate::cache
