#include "route_builder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/cache/environment.hpp"
#include "tidegate/cache/fleet_purges.hpp"
#include "tidegate/cache/store.hpp"
#include "tidegate/filters/reserved_headers.hpp"
#include "tidegate/filters/reverse_rewrite.hpp"
#include "tidegate/script/environment.hpp"

namespace tidegate::gateway {

using filters::Filter;

RouteBuilder::RouteBuilder(Snapshot& snapshot, const filters::FilterSets& sets, config::Reader& reader)
    : snapshot_(snapshot),
      options_(snapshot.options),
      sets_(sets),
      reader_(reader),
      context_{reader, snapshot.state, snapshot.consumers, snapshot.redis} {
  for (const auto& [name, options] : options_.upstreams) add_upstream(name, *options);
  context_.has_client_ca = std::ranges::any_of(
      options_.listeners, [](const auto& listener) { return listener->tls && listener->tls->client_ca; });
  context_.upstream_client = [this](const std::string& name) { return upstream_client(name, {}); };
  context_.script_environment = [this] { return script_environment(); };
  context_.cache_environment = [this] { return cache_environment(); };
  // A copy of a whole snapshot brings some already.
  swap_gathered();
  context_.secret_headers.emplace("authorization");
}

void RouteBuilder::swap_gathered() {
  telemetry::Settings& telemetry = snapshot_.telemetry_settings;
  std::swap(snapshot_.limits, context_.limits);
  std::swap(snapshot_.limit_places, context_.limit_places);
  std::swap(snapshot_.concurrency_limits, context_.concurrency_limits);
  std::swap(snapshot_.compression, context_.compression_stats);
  std::swap(snapshot_.introspectors, context_.introspectors);
  std::swap(telemetry.secret_parameters, context_.secret_parameters);
  std::swap(telemetry.secret_headers, context_.secret_headers);
  std::swap(telemetry.secret_cookies, context_.secret_cookies);
}

void RouteBuilder::add_upstream(const std::string& name, const upstream::Options& options) {
  snapshot_.upstreams[name] = snapshot_.state.keep<upstream::Upstream>("upstream " + name, name);
  upstream_options_[name] = &options;
}

void RouteBuilder::check_across_routes() const {
  fences_.check_limits();
  caller_notes_.report(options_.consumers, *context_.consumers, reader_);
}

void RouteBuilder::finish(std::span<const int> priorities) {
  std::vector<routing::Router::Entry> entries;
  for (const auto& route : snapshot_.routes) {
    const proxy::RouteOptions& options = *route->options;
    // Such a route is there for the preflights themselves, whatever they ask about.
    const bool is_for_preflights =
        options.match.methods.size() == 1 && options.match.methods.front() == "OPTIONS" &&
        std::ranges::any_of(options.filters,
                            [](const filters::Entry& entry) { return entry.type == "cors"; });
    entries.push_back({options.name, &options.match,
                       priorities.empty() ? options.priority : priorities[entries.size()],
                       route->preflight_filter() != nullptr && !is_for_preflights});
  }
  snapshot_.router = std::make_shared<routing::Router>(std::move(entries));
  swap_gathered();
}

std::shared_ptr<script::Environment> RouteBuilder::script_environment() {
  if (snapshot_.scripts) return snapshot_.scripts;
  const server::ServerOptions& server = options_.server;
  const auto shared = snapshot_.state.keep<script::SharedStore>("lua shared", server.lua_shared);
  snapshot_.state.on_commit.emplace_back([shared, size = server.lua_shared] { shared->resize(size); });
  snapshot_.scripts = std::make_shared<script::Environment>(
      script::Environment{server.lua_memory, server.http.max_header_size, shared, context_.consumers});
  for (const auto& [name, options] : options_.upstreams)
    snapshot_.scripts->upstreams[name] = {snapshot_.upstreams.at(name), options};
  return snapshot_.scripts;
}

std::shared_ptr<cache::Environment> RouteBuilder::cache_environment() {
  if (snapshot_.cache) return snapshot_.cache;
  const std::uint64_t max_size = options_.cache.value_or(cache::StoreOptions()).max_size;
  const auto store = snapshot_.state.keep<cache::Store>("cache store", max_size);
  snapshot_.state.on_commit.emplace_back([store, max_size] { store->resize(max_size); });
  if (snapshot_.redis)
    snapshot_.state.keep<cache::FleetPurges>(fmt::format("cache purges {}", fmt::ptr(snapshot_.redis.get())),
                                             store, snapshot_.redis);
  return snapshot_.cache = std::make_shared<cache::Environment>(cache::Environment{store});
}

upstream::UpstreamClient RouteBuilder::upstream_client(
    const std::string& name, const upstream::Overrides& overrides,
    std::shared_ptr<const upstream::RouteGuards> guards) const {
  return {snapshot_.upstreams.at(name), upstream_options_.at(name)->policy(overrides), std::move(guards)};
}

std::shared_ptr<const upstream::RouteGuards> RouteBuilder::make_guards(
    const std::string& route, const upstream::RouteGuardOptions& options) {
  const auto guards = std::make_shared<upstream::RouteGuards>();
  if (options.breaker) {
    guards->breaker = snapshot_.state.keep<resilience::Breaker>("breaker of route " + route,
                                                                upstream::breaker_logger("route " + route));
    guards->breaker_options = *options.breaker;
  }
  if (options.bulkhead)
    guards->bulkhead = snapshot_.state.keep<resilience::Bulkhead>("bulkhead of route " + route);
  guards->bulkhead_options = options.bulkhead;
  snapshot_.state.on_commit.emplace_back([guards] {
    if (guards->breaker) guards->breaker->configure(guards->breaker_options, net::now());
    if (guards->bulkhead) guards->bulkhead->configure(guards->bulkhead_options);
  });
  return guards;
}

void RouteBuilder::prepare_top_level(const TextSet& parameters) {
  context_.parameters = parameters;
  for (const auto& [name, entries] : options_.filter_sets) {
    for (const filters::Entry& entry : entries) {
      if (entry.filter && !entry.filter->name().empty()) fences_.add_limit(entry.filter->name(), entry.place);
    }
  }
  TextMap<config::Position> ids;
  snapshot_.shared_filters = std::make_shared<filters::SharedFilters>(
      filters::SharedFilters{sets_.splice(options_.filters, ids), sets_.splice(options_.filters_after, ids)});
  for (const filters::Entry& entry : shared().before) prepare(entry, nullptr);
  for (const filters::Entry& entry : shared().after) prepare(entry, nullptr, false);
  proxy::ErrorReply::prepare(options_.errors, context_.parameters, reader_);
}

void RouteBuilder::prepare(const filters::Entry& entry, const proxy::RouteOptions* route,
                           bool is_in_filters) {
  context_.place = entry.place;
  context_.entry_name = !entry.ids.empty()    ? entry.ids.back()
                        : !entry.sets.empty() ? entry.sets.back()
                                              : std::string_view();
  context_.use_of_set = route != nullptr && !entry.sets.empty()
                            ? ", as " + named_with_place(*route, entry.place.at) + " uses the set"
                            : "";
  context_.may_be_from_first_release =
      is_in_filters && entry.ids.empty() && entry.sets.empty() && entry.place.at.document == 0;
  const bool had_name = !entry.filter->name().empty();
  try {
    entry.filter->prepare(context_);
  } catch (const config::Invalid& invalid) {
    context_.error({}, invalid.what());
  }
  if (!entry.filter->name().empty())
    fences_.add_limit(entry.filter->name(), had_name           ? entry.place
                                            : route != nullptr ? route->place
                                                               : config::Place{});
}

std::string RouteBuilder::named_with_place(const proxy::RouteOptions& route,
                                           config::Position message_at) const {
  const bool is_here = route.place.at.document == message_at.document;
  return fmt::format("route \"{}\"{}", route.name,
                     is_here ? "" : " " + reader_.locate(route.place.at, message_at));
}

std::shared_ptr<const proxy::Route> RouteBuilder::make_route(
    const std::shared_ptr<proxy::RouteOptions>& options) {
  auto route = std::make_shared<proxy::Route>(
      proxy::Route{options, snapshot_.state.keep<telemetry::RouteStats>("route " + options->name)});
  context_.route = options->name;
  context_.parameters = options->parameters();
  context_.unnamed_limits = context_.unnamed_concurrency_limits = 0;
  route->has_parameters = !context_.parameters.empty();
  route->is_quiet = !options->logs;
  route->errors = options->errors;
  route->errors.insert(route->errors.end(), options_.errors.begin(), options_.errors.end());
  add_listed_layers(*route);
  add_other_layers(*route);
  if (options->guards)
    route->guards =
        make_guards(options->guards_name.empty() ? options->name : options->guards_name, *options->guards);
  for (const auto& [name, weight] : options->upstreams()) {
    route->destinations.emplace_back(upstream_client(name, options->overrides, route->guards), weight,
                                     upstream_options_.at(name)->may_have_endpoints());
    if (!options->split.weights.empty())
      route->destinations.back().upstream_client.split_counts =
          snapshot_.state.keep<telemetry::ResponseCounts>(fmt::format("split {} {}", options->name, name));
    const std::string contradiction = route->destinations.back().upstream_client.policy.contradiction();
    const bool has_own_hedge =
        options->overrides.retries.value_or(std::nullopt).value_or(upstream::Retries{}).hedge.has_value();
    if ((options->overrides.timeouts || has_own_hedge) && !contradiction.empty())
      reader_.warn(options->place, contradiction);
  }
  if (!route->destinations.empty())
    route->wait_limit = route->destinations.front().upstream_client.policy.response;
  if (options->services) add_services(*route);
  return route;
}

void RouteBuilder::add_services(proxy::Route& route) {
  const proxy::RouteOptions& options = *route.options;
  const discovery::Catalog& catalog = options.services->catalog;
  const config::Place place{options.place.at, options.place.path + ".services"};
  options_.discovery.require(catalog.kind, place, reader_);
  upstream::ServicePlan& plan = snapshot_.service_plans[catalog.prefix()];
  if (!plan.directory) {
    const auto defaults = std::make_shared<upstream::Options>(
        options_.defaults.upstream ? options_.defaults.upstream->settings : upstream::Options{});
    defaults->at = place.at;
    if (defaults->probes_grpc_over_http1())
      reader_.error(
          place,
          "its upstreams take defaults.upstream, whose health_check of type grpc needs protocol: http2");
    plan = {catalog, snapshot_.state.keep<upstream::ServiceDirectory>("services " + catalog.prefix()),
            defaults};
    if (const auto taken = snapshot_.upstreams.lower_bound(catalog.prefix());
        taken != snapshot_.upstreams.end() && taken->first.starts_with(catalog.prefix()))
      reader_.error(place, fmt::format("names its upstreams {}NAME, so rename the upstream \"{}\"",
                                       catalog.prefix(), taken->first));
  }
  plan.filters.emplace_back(
      [services = options.services](const std::string& name) { return services->allows(name); });
  const upstream::Policy policy = plan.defaults->policy(options.overrides);
  if (!policy.contradiction().empty()) reader_.warn(options.place, policy.contradiction());
  route.wait_limit = policy.response;
  route.services =
      std::make_unique<proxy::ServiceRoute>(*options.services, options.match, plan.directory,
                                            upstream::UpstreamClient{nullptr, policy, route.guards});
  route.layers.push_back({"services", route.services->make_layer(), place.at});
}

void RouteBuilder::add_listed_layers(proxy::Route& route) {
  const proxy::RouteOptions& options = *route.options;
  TextMap<config::Position> ids;
  const std::vector<filters::Entry> own = sets_.splice(options.filters, ids);
  for (const filters::Entry& entry : own) prepare(entry, &options);
  check_skipped_names(options);
  const filters::Chain chain(shared(), own, options.skip_filters);
  check_identities(options, chain);
  caller_notes_.add_route(chain);
  fences_.check_route(options, chain);
  route_filters_.add_layers(route, chain);
  if (const std::shared_ptr<Filter> reserved = filters::make_reserved_headers(chain))
    route.layers.insert(route.layers.begin() + std::ssize(route.outermost_layers()),
                        {"reserved_headers", reserved, options.place.at});
  route.listed_count = route.layers.size();
  route.runs_scripts = std::ranges::any_of(
      route.layers, [](const proxy::Layer& layer) { return layer.filter->runs_script(); });
  if (options.is_public && route.needs_credential())
    reader_.note(options.place, fmt::format("route \"{}\" says public: true, and still has an auth filter; "
                                            "skip_filters leaves a top-level one out",
                                            options.name));
}

void RouteBuilder::add_other_layers(proxy::Route& route) {
  const proxy::RouteOptions& options = *route.options;
  if (options.rewrite && options.rewrite->reverse) {
    std::vector<std::string> endpoints;
    for (const auto& [name, weight] : options.upstreams()) {
      for (const upstream::EndpointOptions& endpoint : upstream_options_.at(name)->endpoints) {
        if (endpoint.address.path.empty()) endpoints.push_back(endpoint.address.place.text());
      }
    }
    route.layers.push_back(
        {"reverse", filters::make_reverse_rewrite(options.match, *options.rewrite, std::move(endpoints)),
         options.place.at});
  }
  if (options.fallback) {
    const std::shared_ptr<Filter> fallback = filters::make_fallback(*options.fallback);
    fallback->prepare(context_);
    route.layers.push_back({"fallback", fallback, options.place.at});
  }
}

std::shared_ptr<const proxy::Route> RouteBuilder::make_unrouted() const {
  auto route = std::make_shared<proxy::Route>(
      proxy::Route{nullptr, snapshot_.state.keep<telemetry::RouteStats>("no route")});
  route->errors = options_.errors;
  const filters::Chain chain(shared(), {}, {});
  for (const filters::Entry* entry : chain.entries) {
    if (entry->filter->is_outermost()) route->layers.push_back({entry->type, entry->filter, entry->place.at});
  }
  return route;
}

void RouteBuilder::check_skipped_names(const proxy::RouteOptions& route) const {
  for (const std::string& name : route.skip_filters) {
    const auto is_it = [&](const filters::Entry& entry) { return entry.goes_by(name); };
    if (std::ranges::any_of(shared().before, is_it) || std::ranges::any_of(shared().after, is_it)) continue;
    std::set<std::string_view> known;
    for (const auto* entries : {&shared().before, &shared().after}) {
      for (const filters::Entry& entry : *entries) {
        known.insert({entry.type, entry.filter->name()});
        known.insert(entry.ids.begin(), entry.ids.end());
        known.insert(entry.sets.begin(), entry.sets.end());
      }
    }
    known.erase("");
    reader_.error({route.place.at, route.place.path + ".skip_filters"},
                  fmt::format("no top-level filter is named \"{}\"{}", name,
                              config::suggest(name, std::vector(known.begin(), known.end()))));
  }
}

void RouteBuilder::check_identities(const proxy::RouteOptions& route, const filters::Chain& chain) const {
  Filter::Identity known = Filter::Identity::none;
  const bool has_nameless_auth = std::ranges::count(chain.entries, "forward_auth", &filters::Entry::type) > 0;
  const auto require = [&](Filter::Identity needed, const config::Place& place, bool is_key = true) {
    if (needed <= known) return;
    const bool needs_claims = needed == Filter::Identity::claims;
    reader_.error(
        place,
        fmt::format("{} needs {} before it on {}{}",
                    !is_key        ? "it"
                    : needs_claims ? "its claim key"
                                   : "its consumer key",
                    needs_claims ? "a jwt or introspect filter" : "an auth filter",
                    named_with_place(route, place.at),
                    !needs_claims && has_nameless_auth
                        ? "; forward_auth counts only with a consumer_header, plan_header or groups_header"
                        : ""));
  };
  for (const filters::Entry* entry : chain.entries) {
    require(entry->filter->required_identity(), entry->place,
            !entry->filter->name().empty() || entry->type == "cache");
    known = std::max(known, entry->filter->provided_identity());
  }
  require(Filter::needed_for(route.split.key), {route.place.at, route.place.path + ".split_by"});
  if (route.split.override_key)
    require(Filter::needed_for({{*route.split.override_key}}),
            {route.place.at, route.place.path + ".split_override"});
  for (const auto& [name, weight] : route.upstreams()) {
    if (Filter::needed_for(upstream_options_.at(name)->balancer.key) > known)
      reader_.warn(route.place, fmt::format("no auth filter gives the key that upstream \"{}\" balances "
                                            "by, so it hashes the client's address",
                                            name));
  }
}

}  // namespace tidegate::gateway
