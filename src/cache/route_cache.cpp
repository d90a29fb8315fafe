#include "tidegate/cache/route_cache.hpp"

#include <fmt/format.h>

#include "reply.hpp"
#include "tidegate/cache/store.hpp"
#include "tidegate/config/reader.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::cache {

using Use = Freshness::Use;

namespace {

bool is_safe(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE";
}

/// Whether an upstream has acted on the request, or may have.
bool may_have_acted(http::Exchange& exchange) {
  const telemetry::RequestRecord& record = telemetry::RequestRecord::of(exchange);
  return record.attempts > 0 && (exchange.failure || exchange.response.status < 400);
}

/// RFC 9111, section 4.4.
void invalidate(const RouteCache& cache, const http::Exchange& exchange, const Caller& caller) {
  const http::RequestInfo& info = exchange.info;
  const std::string host = host_prefix(info.host);
  const auto drop = [&](std::string_view path, std::string_view target) {
    const std::string_view query = http::Request{.target = target}.query();
    cache.store->purge({Purge::Kind::url,
                        url_of(path, query, cache.options.ignored_parameters, caller.credential_parameter),
                        host});
  };
  drop(info.path, info.target);
  for (const std::string_view name : {"Location", "Content-Location"}) {
    const std::optional<std::string_view> reference = exchange.response.headers.find(name);
    if (!reference) continue;
    try {
      const http::Url url =
          http::Url::parse(fmt::format("http://{}{}", info.host, info.target)).resolve(*reference);
      const auto path =
          http::normalize_path(http::Request{.target = url.target}.path(), exchange.request.headers.text);
      if (path && host_prefix(url.authority) == host) drop(path->matched, url.target);
    } catch (const config::Invalid&) {  // NOLINT(bugprone-empty-catch): nothing is stored under such a URL.
    }
  }
}

std::string rounded(Duration span) {
  return format_duration(std::chrono::ceil<std::chrono::seconds>(span));
}

}  // namespace

std::optional<Bypass> bypass_of(const http::Request& request, const RequestTerms& terms) {
  if (request.method != "GET" && request.method != "HEAD")
    return {{"fwd=method", "only GET and HEAD are cached"}};
  if (request.body) return {{"fwd=bypass; detail=body", "the request has a body"}};
  if (request.tunnel != nullptr) return {{"fwd=bypass; detail=upgrade", "the request asks for an upgrade"}};
  if (terms.directives.no_store) return {{"fwd=bypass; detail=no-store", "the request says no-store"}};
  if (terms.has_precondition)
    return {
        {"fwd=bypass; detail=precondition", "only the upstream can judge If-Match and If-Unmodified-Since"}};

  return std::nullopt;
}

bool RouteCache::serve_fresh(http::Exchange& exchange, const RequestTerms& terms,
                             const Caller& caller) const {
  const Query query(*this, exchange, terms, caller);
  const EntryPtr entry = store->find(query.key, exchange.request.headers).entry;
  if (!entry || query.use_of(*entry) != Use::fresh) return false;
  reply_with(query, *entry);
  report(query, Result::hit, "hit", *entry);
  return true;
}

void RouteCache::note_bypass(http::Exchange& exchange, const Bypass& bypass, const Caller& caller) const {
  if (!is_safe(exchange.request.method) && may_have_acted(exchange)) invalidate(*this, exchange, caller);
  report(*this, exchange, Result::bypass, bypass.parameters);
}

Forecast RouteCache::explain(http::Exchange& exchange, const RequestTerms& terms,
                             const Caller& caller) const {
  const Query query(*this, exchange, terms, caller);
  const Lookup found = store->find(query.key, exchange.request.headers);
  if (found.marker)
    return {fmt::format("miss: the last reply was not stored, since {}", info(found.marker->obstacle).text)};
  if (found.sibling)
    return {"miss: replies are stored only for other callers, or for other values of what they vary by"};
  if (!found.entry) return {"miss: nothing is stored for this URL and key"};
  const int status = found.entry->head.status();
  const Duration left = found.entry->freshness.remaining(options.defaults, net::now());
  const Use use = query.use_of(*found.entry);
  if (use == Use::fresh) return {fmt::format("hit: fresh for another {}", rounded(left)), status};
  if (use != Use::must_validate)
    return {fmt::format("hit: stale for {}, {}", rounded(-left),
                        use == Use::stale ? "which the request allows" : "and refreshed in the background"),
            status};
  const bool covers =
      found.entry->freshness.can_replace_error(terms.directives, options.defaults, net::now());
  const std::string why = left > 0s ? "the request's Cache-Control asks for a newer reply than the stored one"
                                    : "the stored reply has been stale for " + rounded(-left);
  return {fmt::format("miss: {}{}", why, covers ? "; it answers only if the upstream fails" : ""), 0, covers};
}

}  // namespace tidegate::cache
