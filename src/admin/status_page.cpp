#include "reports.hpp"
#include "tidegate/auth/introspector.hpp"
#include "tidegate/base/version.hpp"
#include "tidegate/cache/environment.hpp"
#include "tidegate/cache/store.hpp"
#include "tidegate/compression/encoding.hpp"
#include "tidegate/ratelimit/concurrency_limit.hpp"
#include "tidegate/script/environment.hpp"
#include "tidegate/telemetry/tap.hpp"

namespace tidegate::admin {

using resilience::Breaker;

namespace {

template <class Range, class Members>
void objects(JsonWriter& json, std::string_view key, const Range& range, const Members& members) {
  json.key(key).array([&] {
    for (const auto& item : range) json.object([&] { members(item); });
  });
}

void write_counts(JsonWriter& json, const telemetry::RouteStats& stats) {
  const metrics::Histogram::Totals latency = stats.duration.totals();
  json.member("requests", latency.cumulative.back());
  json.key("statuses").object([&] {
    for (const auto& [status, count] : stats.statuses.totals()) json.member(std::to_string(status), count);
  });
  json.key("errors").object([&] {
    for (std::size_t reason = 1; reason < http::reasons.size(); ++reason) {
      if (const std::uint64_t count = stats.errors.total(reason))
        json.member(http::reasons[reason].name, count);
    }
  });
  json.member("fallbacks", stats.fallbacks.total());
  json.member("late_failures", stats.late_failures.total());
  json.key("latency").object([&] {
    json.member("count", latency.cumulative.back());
    json.member("seconds", latency.seconds);
    json.key("buckets").values(std::span(latency.cumulative).first(metrics::Histogram::bounds.size()));
  });
}

void write_breaker(JsonWriter& json, const Breaker::Status& status, bool enabled) {
  json.member("enabled", enabled);
  json.member("state", Breaker::state_names[static_cast<std::size_t>(status.state)]);
  json.member("force", Breaker::force_names[static_cast<std::size_t>(status.force)]);
  json.member("requests", status.window.requests);
  json.member("failures", status.window.failures);
  json.member("trips", status.trips);
  if (status.trips == 0) return json.key("last_trip").null();
  json.key("last_trip").object([&] {
    json.member("requests", status.last_trip.requests);
    json.member("failures", status.last_trip.failures);
    json.member("seconds_ago", to_seconds(Clock::now() - status.last_trip_at));
    json.member("cause", status.last_trip_cause);
  });
}

void write_bulkhead(JsonWriter& json, const resilience::Bulkhead& bulkhead,
                    const std::optional<resilience::BulkheadOptions>& options) {
  json.member("enabled", options.has_value());
  json.member("active", bulkhead.active());
  json.member("queued", bulkhead.queued());
  json.member("limit", options ? bulkhead.limit() : 0);
  json.member("threads", options ? options->threads : 0);
}

void write_guards(JsonWriter& json, const upstream::RouteGuards& guards) {
  if (guards.breaker)
    json.key("breaker").object([&] {
      write_breaker(json, guards.breaker->status(Clock::now()), guards.breaker_options.has_value());
    });
  if (guards.bulkhead)
    json.key("bulkhead").object([&] { write_bulkhead(json, *guards.bulkhead, guards.bulkhead_options); });
}

void write_source(JsonWriter& json, const std::map<std::string, discovery::SourceReport>& reports,
                  const std::string& name) {
  const auto found = reports.find(name);
  if (found == reports.end()) return json.key("discovery").null();
  const discovery::SourceReport& report = found->second;
  json.key("discovery").object([&] {
    json.member("source", discovery::name_of(report.kind));
    json.member("target", report.target);
    json.member("state", discovery::SourceStatus::state_names[static_cast<std::size_t>(report.state)]);
    json.member("age_seconds", to_seconds(Clock::now() - report.answered_at));
    json.member("restored", report.is_restored);
    json.nullable("error", report.error);
    json.member("skipped", report.skipped);
    json.nullable("warning", report.warning);
  });
}

void write_responses(JsonWriter& json, const telemetry::ResponseCounts& responses) {
  const telemetry::ResponseCounts::Totals totals = responses.totals();
  json.key("responses").object([&] {
    for (std::size_t i = 0; i < totals.by_class.size(); ++i)
      json.member(telemetry::ResponseCounts::class_names[i], totals.by_class[i]);
  });
  json.member("response_seconds", totals.seconds);
}

void write_tracing(JsonWriter& json, const GatewayState& gateway) {
  const auto& options = gateway.snapshot->telemetry_settings.tracing;
  if (!options) return json.key("tracing").null();
  const telemetry::SpanExporter::Report& spans = gateway.spans;
  json.key("tracing").object([&] {
    json.member("collector", options->otlp.value().authority);
    json.member("protocol",
                telemetry::TracingOptions::protocol_names[static_cast<std::size_t>(options->protocol)]);
    json.member("sample", options->sample);
    json.member("exported", spans.exported);
    json.member("dropped", spans.queue_full + spans.rejected + spans.unreachable);
    json.member("queued_bytes", spans.queued_bytes);
    json.nullable("error", spans.error);
  });
}

void write_cluster(JsonWriter& json, const std::optional<gateway::Cluster::Report>& cluster) {
  if (!cluster) return json.key("kubernetes").null();
  json.key("kubernetes").object([&] {
    json.member("synced", cluster->is_synced);
    json.member("leader", cluster->is_leader);
    json.member("objects", cluster->objects);
    json.member("faulty", cluster->faulty);
    objects(json, "faults", cluster->faults, [&](const auto& fault) {
      json.member("object", fault.first);
      json.member("message", fault.second);
    });
    json.nullable("error", cluster->error);
  });
}

void write_acme(JsonWriter& json, const GatewayState& gateway) {
  const std::optional<acme::Options>& options = gateway.snapshot->options.acme;
  if (!gateway.acme || !options) return json.key("acme").null();
  json.key("acme").object([&] {
    json.member("directory", options->directory.text());
    objects(json, "certificates", *gateway.acme, [&](const acme::NameReport& report) {
      json.member("name", report.name);
      json.nullable("expires", report.expires_at ? format_timestamp(*report.expires_at) : "");
      json.member("next_order", format_timestamp(report.next_order_at));
      json.member("issued", report.issued);
      json.member("failed", report.failed);
      json.nullable("error", report.error);
      json.nullable("storage_error", report.storage_error);
    });
  });
}

void write_memory(JsonWriter& json, const server::MemoryReport& memory) {
  json.key("memory").object([&] {
    memory.limit ? json.member("limit", memory.limit->bytes) : json.key("limit").null();
    json.nullable("limit_source", memory.limit ? memory.limit->source : "");
    json.member("used", memory.used());
    json.member("sockets", memory.sockets);
    json.member("connections", memory.connections);
    json.member("pressure", server::MemoryReport::pressure_names[static_cast<std::size_t>(memory.pressure)]);
    json.member("dropped_from_cache", memory.dropped_from_cache);
    json.member("shed_connections", memory.shed_connections);
  });
}

void write_route(JsonWriter& json, const proxy::Route& route, const GatewayState& gateway) {
  const gateway::Snapshot& snapshot = *gateway.snapshot;
  json.member("name", route.options->name);
  json.nullable("description", route.options->description);
  json.member("file", snapshot.options.file_of(route.options->place.at));
  json.member("line", route.options->place.at.line);
  json.member("priority", route.options->priority);
  json.key("match").raw(config::to_json(route.options->match, &snapshot.secrets));
  json.member("action", route.options->action());
  json.key("upstreams").array([&] {
    for (const auto& destination : route.destinations) json.value(destination.name());
    if (!route.services) return;
    for (const auto& [service, upstream] : route.services->directory().all()) {
      if (route.options->services->allows(service)) json.value(upstream->name);
    }
  });
  if (route.services) write_source(json, gateway.catalogs, route.options->services->catalog.prefix());
  if (!route.options->split.weights.empty())
    objects(json, "split", route.destinations, [&](const proxy::Destination& side) {
      json.member("upstream", side.name());
      json.member("weight", side.weight);
      write_responses(json, *side.upstream_client.split_counts);
    });
  if (route.options->split.fails_over) json.member("failovers", route.stats->failovers.total());
  if (route.guards) write_guards(json, *route.guards);
  write_counts(json, *route.stats);
}

void write_totals(JsonWriter& json, std::string_view key, std::span<const std::string_view> names,
                  const auto& counters) {
  json.key(key).object([&] {
    for (std::size_t i = 0; i < names.size(); ++i) json.member(names[i], counters.total(i));
  });
}

void write_allowance(JsonWriter& json, const ratelimit::AllowanceOptions& options) {
  json.member("name", options.name);
  json.member("key", options.key.text());
  json.member("limit", options.limit);
  if (options.plans.empty()) return;
  json.key("plans").object([&] {
    for (const auto& [plan, limit] : options.plans)
      limit == ratelimit::unlimited ? json.key(plan).null() : json.member(plan, limit);
  });
}

void write_concurrency_limit(JsonWriter& json, const ratelimit::ConcurrencyLimit& limit,
                             const gateway::Snapshot& snapshot) {
  const ratelimit::InFlight::Totals totals = limit.in_flight->totals();
  write_allowance(json, limit.options);
  json.member("keys", totals.keys);
  json.member("in_flight", totals.requests);
  write_totals(json, "decisions", ratelimit::InFlight::outcome_names, limit.in_flight->outcomes);
  json.member("file", snapshot.options.file_of(limit.at));
}

void write_introspector(JsonWriter& json, const auth::Introspector& introspector) {
  json.member("server", introspector.server.url.authority);
  json.member("failing", introspector.failing.load());
  write_totals(json, "calls", auth::Introspection::result_names, introspector.calls);
  json.member("refused", introspector.refusals.total());
}

void write_script(JsonWriter& json, std::string_view name, const script::Stats& stats,
                  const gateway::Snapshot& snapshot) {
  json.member("name", name);
  json.member("requests", stats.requests.total());
  json.member("cpu_seconds", to_seconds(stats.cpu()));
  write_totals(json, "failures", script::Stats::fault_names, stats.faults);
  json.key("counts").object([&] {
    for (const auto& [counted, total] : stats.counts()) json.member(counted, total);
  });
  const script::Stats::LastFault last = stats.last_fault();
  if (last.time == 0) return json.key("last_failure").null();
  json.key("last_failure").object([&] {
    json.member("time", format_timestamp(last.time));
    json.member("message", snapshot.without_secrets(last.message));
  });
}

void write_lua(JsonWriter& json, const gateway::Snapshot& snapshot) {
  if (!snapshot.scripts) return json.key("lua").null();
  const script::Environment& lua = *snapshot.scripts;
  const script::SharedStore::Totals shared = lua.shared->totals();
  json.key("lua").object([&] {
    json.member("memory", script::memory_in_use());
    json.member("memory_limit", lua.max_memory);
    json.key("shared").object([&] {
      json.member("keys", shared.keys);
      json.member("bytes", shared.bytes);
      json.member("limit", lua.shared->max_bytes());
      json.member("evictions", shared.evictions);
    });
    objects(json, "scripts", lua.stats,
            [&](const auto& named) { write_script(json, named.first, *named.second, snapshot); });
  });
}

void write_cache(JsonWriter& json, const cache::Environment* cache) {
  if (cache == nullptr) return json.key("cache").null();
  const cache::Store::Totals totals = cache->store->totals();
  json.key("cache").object([&] {
    json.member("bytes", totals.bytes);
    json.member("max_size", cache->store->max_size());
    json.member("entries", totals.entries);
    json.member("evictions", totals.evictions);
    json.member("purged", totals.purged);
    objects(json, "routes", cache->routes, [&](const auto& named) {
      json.member("route", named.first);
      write_totals(json, "requests", cache::result_names, named.second->results);
      json.member("hidden_failures", named.second->hidden_failures.total());
    });
  });
}

void write_compression(JsonWriter& json, const compression::Stats* stats) {
  if (stats == nullptr) return json.key("compression").null();
  std::size_t index = 0;
  objects(json, "compression", compression::encoding_names, [&](std::string_view name) {
    const compression::Stats::Totals totals = stats->totals(index++);
    json.member("encoding", name);
    json.member("replies", totals.replies);
    json.member("bytes_in", totals.bytes_in);
    json.member("bytes_out", totals.bytes_out);
  });
}

void write_limit(JsonWriter& json, const ratelimit::Limit& limit) {
  const ratelimit::LimitOptions& options = limit.options;
  write_allowance(json, options);
  json.member("algorithm", ratelimit::algorithm_names[static_cast<std::size_t>(options.algorithm)]);
  json.member("per", options.per.text());
  if (options.per.unit) json.member("timezone", options.timezone);
  json.member("burst", options.rule().capacity());
  json.member("store", ratelimit::LimitOptions::store_names[static_cast<std::size_t>(options.store)]);
  json.member("dry_run", options.dry_run);
  json.member("keys", limit.keys());
  write_totals(json, "decisions", ratelimit::Limit::outcome_names, limit.counts->outcomes);
  json.member("evictions", limit.evictions());
  if (options.store != ratelimit::LimitOptions::Store::local)
    json.member("unbooked_keys", limit.unbooked_keys());
}

void write_endpoint(JsonWriter& json, const upstream::EndpointSet::Entry& entry,
                    const upstream::Health& health) {
  const upstream::Endpoint& endpoint = *entry.endpoint;
  const upstream::Health::Report report = health.report(endpoint);
  const std::uint64_t ended = endpoint.attempts.total(upstream::Endpoint::ended);
  const std::uint64_t began = endpoint.attempts.total(upstream::Endpoint::began);
  json.member("address", endpoint.id);
  json.nullable("name", entry.instance->address.is_name() ? entry.instance->address.place.host : "");
  json.member("weight", entry.instance->weight);
  json.nullable("zone", entry.instance->zone);
  json.member("tier", entry.instance->tier);
  json.member("state", report.state);
  json.member("available", is_available(endpoint));
  json.nullable("cause", report.cause);
  json.member("in_flight", began - std::min(began, ended));
  json.member("attempts", began);
  write_responses(json, endpoint.responses);
  std::uint64_t failures = 0;
  for (std::size_t reason = 1; reason < http::reasons.size(); ++reason) {
    // That one is the gateway's own trouble.
    if (const auto why = static_cast<http::Reason>(reason);
        http::is_upstream_failure(why) && why != http::Reason::overloaded)
      failures += endpoint.attempts.total(reason);
  }
  json.member("failures", failures);
  json.member("cuts", endpoint.attempts.total(upstream::Endpoint::cut));
}

void write_upstream(JsonWriter& json, upstream::Upstream& upstream, config::Position at,
                    const GatewayState& gateway) {
  const std::shared_ptr<const upstream::EndpointSet> endpoints = upstream.endpoints();
  const upstream::Options& options = *endpoints->settings->options;
  json.member("name", upstream.name);
  json.member("file", gateway.snapshot->options.source_of(options, at));
  write_source(json, gateway.sources, upstream.name);
  json.member("balancer", options.balancer.kind().name);
  json.member("requests", upstream.requests.total());
  json.member("failed", upstream.failures.total());
  json.member("retries", upstream.retries.total());
  json.member("hedges", upstream.hedges.total());
  json.member("hedges_won", upstream.hedges_won.total());
  json.nullable("sticky", options.sticky ? options.sticky->cookie_of(upstream.name) : "");
  json.key("breaker").object(
      [&] { write_breaker(json, upstream.breaker.status(Clock::now()), options.breaker.has_value()); });
  json.key("bulkhead").object([&] { write_bulkhead(json, upstream.bulkhead, options.bulkhead); });
  objects(json, "endpoints", endpoints->entries,
          [&](const auto& entry) { write_endpoint(json, entry, upstream.health); });
  const auto [first, last] = gateway.unresolved.equal_range(upstream.name);
  objects(json, "unresolved", std::vector<std::pair<std::string, GatewayState::Unresolved>>(first, last),
          [&](const auto& entry) {
            json.member("name", entry.second.name);
            json.member("error", entry.second.error);
          });
}

void write_reload(JsonWriter& json, const gateway::ReloadResult& result) {
  json.member("ok", result.ok());
  json.member("generation", result.generation);
  json.key("errors").values(result.errors);
  json.key("warnings").values(result.warnings);
  json.key("notes").values(result.notes);
  json.key("needs_restart").values(result.needs_restart);
}

}  // namespace

std::string reload_json(const gateway::ReloadResult& result) {
  return json_object([&](JsonWriter& json) {
    write_reload(json, result);
    json.member("file", result.file);
    json.key("added").values(result.added);
    json.key("changed").values(result.changed);
    json.key("removed").values(result.removed);
    json.key("reset").values(result.reset);
  });
}

std::string upgrade_json(const gateway::UpgradeResult& result) {
  return json_object([&](JsonWriter& json) {
    json.member("ok", result.ok());
    json.key("errors").values(result.errors);
    if (!result.ok()) return;
    json.member("pid", result.pid);
    json.member("version", result.version);
  });
}

std::string status_json(const GatewayState& gateway) {
  const gateway::Snapshot& snapshot = *gateway.snapshot;
  return json_object([&](JsonWriter& json) {
    json.member("generation", gateway.reloads.generation);
    json.member("version", version());
    json.member("pid", ::getpid());
    json.member("draining", gateway.draining);
    json.member("connections", gateway.connections);
    json.key("needs_restart").values(gateway.needs_restart);
    json.key("last_reload").object([&] {
      write_reload(json, gateway.reloads.last);
      json.member("time", format_timestamp(gateway.reloads.last_at));
    });
    json.key("files").array([&] {
      for (const gateway::Options::File& file : snapshot.options.own_files()) json.value(file.name);
    });
    json.key("latency_bounds").array([&] {
      for (const Duration bound : metrics::Histogram::bounds) json.value(to_seconds(bound));
    });
    objects(json, "routes", snapshot.routes, [&](const auto& route) { write_route(json, *route, gateway); });
    json.key("unrouted").object([&] { write_counts(json, *snapshot.unrouted->stats); });
    objects(json, "limits", snapshot.limits, [&](const auto& named) {
      write_limit(json, *named.second);
      json.member("file", snapshot.options.file_of(snapshot.limit_places.at(named.first)));
    });
    objects(json, "concurrency_limits", snapshot.concurrency_limits,
            [&](const auto& named) { write_concurrency_limit(json, *named.second, snapshot); });
    objects(json, "introspection", snapshot.introspectors,
            [&](const auto& each) { write_introspector(json, *each); });
    write_lua(json, snapshot);
    write_cache(json, snapshot.cache.get());
    write_compression(json, snapshot.compression.get());
    write_tracing(json, gateway);
    write_cluster(json, gateway.cluster);
    write_acme(json, gateway);
    write_memory(json, gateway.memory);
    json.key("taps").object([&] {
      json.member("open", gateway.open_taps);
      json.member("max", telemetry::Taps::max_open);
      json.member("dropped", gateway.tap_lines_dropped);
    });
    json.key("upstreams").array([&] {
      const auto write = [&](upstream::Upstream& upstream, config::Position at) {
        json.object([&] { write_upstream(json, upstream, at, gateway); });
      };
      for (const auto& [name, options] : snapshot.options.upstreams)
        write(*snapshot.upstreams.at(name), options->at);
      for (const auto& [prefix, plan] : snapshot.service_plans) {
        for (const auto& [service, upstream] : plan.directory->all()) write(*upstream, plan.defaults->at);
      }
    });
    if (!snapshot.redis) return json.key("redis").null();
    json.key("redis").object([&] {
      json.member("up", snapshot.redis->up());
      json.member("gateways", snapshot.redis->gateways());
    });
  });
}

}  // namespace tidegate::admin
