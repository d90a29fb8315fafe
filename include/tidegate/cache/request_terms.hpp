#pragma once

#include <string_view>

#include "tidegate/cache/directives.hpp"
#include "tidegate/http/message.hpp"

namespace tidegate::cache {

/// What a request asks of a cache.
struct RequestTerms {
  static RequestTerms of(const http::Request& request);

  /// Whether a reply that is fetched for another request is as good as its own.
  bool can_share_call() const { return !directives.no_cache && !directives.max_age && !directives.min_fresh; }

  Directives directives;
  /// If-None-Match or If-Modified-Since.
  bool is_conditional = false;
  /// If-Match or If-Unmodified-Since, which only the upstream can judge.
  bool has_precondition = false;
  bool has_range = false;
};

}  // namespace tidegate::cache
