#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tidegate/cache/environment.hpp"
#include "tidegate/cache/options.hpp"
#include "tidegate/cache/request_terms.hpp"
#include "tidegate/cache/selector.hpp"
#include "tidegate/http/exchange.hpp"
#include "tidegate/net/task.hpp"

namespace tidegate::cache {

/// Why a request goes past the cache.
struct Bypass {
  /// For Cache-Status.
  std::string_view parameters;
  std::string_view text;
};

std::optional<Bypass> bypass_of(const http::Request& request, const RequestTerms& terms);

/// What a cache would do with a request.
struct Forecast {
  std::string text;
  /// Of the reply that it would answer with, or 0.
  int status = 0;
  bool covers_failure = false;
};

/// One route's use of the store. For any thread.
struct RouteCache {
  /// Answers from the store if it can, with no wait. Returns false if `fetch` must.
  bool serve_fresh(http::Exchange& exchange, const RequestTerms& terms, const Caller& caller) const;
  /// For the response. That to an unsafe method drops what is stored for its URL.
  void note_bypass(http::Exchange& exchange, const Bypass& bypass, const Caller& caller) const;
  Forecast explain(http::Exchange& exchange, const RequestTerms& terms, const Caller& caller) const;

  std::string route;
  RouteOptions options;
  std::shared_ptr<Store> store;
  std::shared_ptr<RouteStats> stats;
  /// Stands for the route's settings that shape a reply, and for the upstream that the request goes to.
  std::function<std::uint64_t(http::Exchange&)> origin_of;

  // About the filters after the cache, which a hit skips.
  /// The headers that they fill from each request.
  std::vector<std::string> later_request_headers;
  std::vector<std::string> later_response_headers;
  /// All request headers that they set by name.
  std::vector<std::string> later_set_headers;
  bool has_later_script = false;
};

/// Leaves a response: a stored one, that of another request's call, or that of `rest`, which is the rest of
/// the route.
Task<> fetch(std::shared_ptr<const RouteCache> cache, http::Exchange& exchange, Caller caller,
             std::shared_ptr<http::Handler> rest);

/// Whether the exchange has a failure that a cache will answer with a stale reply, so that a fallback need
/// not.
bool has_stale_reply_for(const http::Exchange& exchange);

}  // namespace tidegate::cache
