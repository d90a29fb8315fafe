#pragma once

#include <memory>
#include <string_view>

#include "tidegate/cache/entry.hpp"
#include "tidegate/cache/request_terms.hpp"
#include "tidegate/cache/route_cache.hpp"

namespace tidegate::cache {

/// A request on its way through a route's cache.
struct Query {
  Query(const RouteCache& of_route, http::Exchange& for_exchange, const RequestTerms& asked,
        const Caller& caller)
      : cache(of_route),
        exchange(for_exchange),
        terms(asked),
        origin(cache.origin_of(exchange)),
        key(Key::of(exchange, cache.options, origin, caller)) {}

  bool is_head() const { return exchange.request.method == "HEAD"; }
  Freshness::Use use_of(const Entry& entry) const {
    return entry.freshness.use_for(terms.directives, cache.options.defaults, net::now());
  }

  const RouteCache& cache;
  http::Exchange& exchange;
  RequestTerms terms;
  std::uint64_t origin;
  Key key;
  /// The rest of the route. Null on the way to a fresh hit.
  std::shared_ptr<http::Handler> rest;
};

/// Gives the response, which has its head, the content or the part of it that the request asks for. Returns
/// false if the content can no longer be read.
bool add_content(const Query& query, const std::shared_ptr<Content>& content, bool is_own_call = false);

/// Answers with a stored reply. Returns false, and leaves no response, if its content can no longer be read.
bool reply_with(const Query& query, const Entry& entry);

/// The same for a failure, and it reports that too. `error` lasts for ever.
void reply_in_place_of(std::string_view error, const Query& query, const Entry& entry,
                       std::string_view parameters);

/// For the metrics and the log.
void count(const RouteCache& cache, http::Exchange& exchange, Result result);
/// Counts the result, and tells the client. `parameters` are those of Cache-Status.
void report(const RouteCache& cache, http::Exchange& exchange, Result result, std::string_view parameters);
/// The same for a stored reply, whose time to live it adds.
void report(const Query& query, Result result, std::string_view parameters, const Entry& entry);

}  // namespace tidegate::cache
