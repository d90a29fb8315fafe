#include <fmt/format.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/cache/route_cache.hpp"
#include "tidegate/filters/caller_evidence.hpp"
#include "tidegate/filters/context.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/filters/route_context.hpp"
#include "tidegate/upstream/pinned_pools.hpp"

namespace tidegate::filters {

namespace {

/// Keeps a bypass for the response.
struct Bypassed {
  cache::Bypass bypass;
};

std::optional<cache::Bypass> bypass_for(const http::Exchange& exchange, const cache::RequestTerms& terms) {
  if (upstream::PinnedPools::of(exchange) == nullptr) return cache::bypass_of(exchange.request, terms);
  return {{"fwd=bypass; detail=connection-auth", "the connection signs in by NTLM or Negotiate"}};
}

template <class T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

std::uint64_t hash_with(std::uint64_t identity, const Entry& entry) {
  return hash64(config::to_json(*entry.filter), hash64(entry.type, identity));
}

}  // namespace

class Cache final : public Filter {
 public:
  void describe(config::Fields& fields) override { options_.describe(fields); }

  void prepare(Context& context) override { place_ = context.place; }

  std::shared_ptr<Filter> for_route(const RouteContext& route) const override {
    const std::shared_ptr<cache::Environment> environment = route.context.cache_environment();
    const std::string name(route.name);
    const auto stats = environment->routes[name] =
        route.context.state.keep<cache::RouteStats>("cache stats " + name);
    const auto cache =
        std::make_shared<cache::RouteCache>(cache::RouteCache{name, options_, environment->store, stats});
    const auto bound = std::make_shared<Cache>();
    bound->options_ = options_;
    bound->cache_ = cache;

    std::uint64_t identity = route.identity();
    for (const std::string& parameter : options_.ignored_parameters) identity = hash64(parameter, identity);
    for (const Entry* entry : route.earlier) {
      if (!entry->filter->cache_impact().edits_request) continue;
      route.keep_arrival_headers();
      identity = hash_with(identity, *entry);
    }
    for (const Entry* entry : route.later) {
      const CacheImpact impact = entry->filter->cache_impact();
      check_later(*entry, impact, route);
      if (!impact.edits_request && !impact.edits_response) continue;
      identity = hash_with(mix(identity), *entry);
      cache->has_later_script |= entry->filter->runs_script();
      append(impact.edits_response ? cache->later_response_headers : cache->later_request_headers,
             impact.per_request_headers);
      if (impact.edits_response) continue;
      append(cache->later_set_headers, impact.headers);
      append(bound->later_sources_, impact.sources);
    }
    cache->origin_of = [identity, upstream = route.upstream_identity()](http::Exchange& exchange) {
      return identity ^ upstream(exchange);
    };

    return bound;
  }

  Verdict on_request(http::Exchange& exchange) const override {
    const auto terms = cache::RequestTerms::of(exchange.request);
    if (const std::optional<cache::Bypass> bypass = bypass_for(exchange, terms)) {
      state<Bypassed>(exchange).bypass = *bypass;
      return Verdict::pass;
    }
    return cache_->serve_fresh(exchange, terms, caller_of(exchange)) ? Verdict::replied : Verdict::wrap;
  }

  Task<> handle(http::Exchange& exchange, Next next) const override {
    return cache::fetch(cache_, exchange, caller_of(exchange), next.detach());
  }

  void on_response(http::Exchange& exchange) const override {
    if (const auto* bypassed = exchange.find_state<Bypassed>(this))
      cache_->note_bypass(exchange, bypassed->bypass, caller_of(exchange));
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    if (simulation.logged) return Verdict::pass;
    const auto terms = cache::RequestTerms::of(exchange.request);
    if (const std::optional<cache::Bypass> bypass = bypass_for(exchange, terms)) {
      simulation.detail = fmt::format("bypass: {}", bypass->text);
      return Verdict::pass;
    }
    const cache::Forecast forecast =
        simulation.is_test ? cache::Forecast() : cache_->explain(exchange, terms, caller_of(exchange));
    simulation.detail = forecast.text;
    simulation.covers_failure = forecast.covers_failure;
    if (forecast.status != 0) {
      exchange.reply(forecast.status);
      return Verdict::replied;
    }
    return terms.directives.only_if_cached
               ? refuse(exchange, http::Reason::not_cached, "the request says only-if-cached")
               : Verdict::pass;
  }

  bool is_single() const override { return true; }
  // The rest of the route has its own, and a waiter's wait ends with that.
  bool sets_own_deadline() const override { return true; }
  Identity required_identity() const override { return needed_for(options_.key); }

 private:
  cache::Caller caller_of(http::Exchange& exchange) const {
    return caller_for_cache(exchange, later_sources_);
  }

  void check_later(const Entry& entry, const CacheImpact& impact, const RouteContext& route) const {
    config::Reader& reader = route.context.reader;
    const std::string filter = fmt::format("the {} {} on route \"{}\"", entry.type,
                                           reader.locate(entry.place.at, place_.at), route.name);
    if (impact.controls_access)
      reader.error(place_, fmt::format("comes before {}, which a hit would skip; move the cache behind it, "
                                       "which for all routes is the end of filters_after",
                                       filter));
    if (impact.edits_response && !impact.per_request_headers.empty())
      reader.warn(place_, fmt::format("comes before {}, so a hit lacks {}; put that filter first", filter,
                                      impact.per_request_headers.front()));
  }

  cache::RouteOptions options_;
  config::Place place_;
  /// Null but in the copy that a route runs.
  std::shared_ptr<const cache::RouteCache> cache_;
  std::vector<http::Attribute> later_sources_;
};

template std::shared_ptr<Filter> make<Cache>();

}  // namespace tidegate::filters
