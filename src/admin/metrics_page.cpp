#include "reports.hpp"
#include "tidegate/auth/introspector.hpp"
#include "tidegate/base/version.hpp"
#include "tidegate/cache/environment.hpp"
#include "tidegate/cache/store.hpp"
#include "tidegate/compression/encoding.hpp"
#include "tidegate/gateway/certificates.hpp"
#include "tidegate/metrics/exposition.hpp"
#include "tidegate/ratelimit/concurrency_limit.hpp"
#include "tidegate/script/environment.hpp"

namespace tidegate::admin {

using metrics::Exposition;
using metrics::Family;

namespace {

void expose_route(Exposition& out, std::string_view route, const telemetry::RouteStats& stats,
                  const proxy::RouteOptions* options) {
  const std::map<int, std::uint64_t> statuses = stats.statuses.totals();
  for (const auto& [status, count] : statuses)
    out.add({"tidegate_requests_total", "counter", "Requests that have ended."},
            {{"route", route}, {"code", std::to_string(status)}}, count);
  if (options != nullptr && options->split.fails_over)
    out.add({"tidegate_split_failovers_total", "counter",
             "Requests that a split gave to another of its upstreams."},
            {{"route", route}}, stats.failovers.total());
  if (options != nullptr && options->fallback)
    out.add({"tidegate_fallbacks_total", "counter", "Requests that a fallback answered."}, {{"route", route}},
            stats.fallbacks.total());
  // Thousands of routes without traffic would make the page huge.
  if (statuses.empty()) return;
  out.add(
      {"tidegate_request_duration_seconds", "histogram", "From a request's arrival to the end of its reply."},
      {{"route", route}}, stats.duration);
  for (std::size_t reason = 1; reason < http::reasons.size(); ++reason) {
    if (const std::uint64_t count = stats.errors.total(reason))
      out.add({"tidegate_errors_total", "counter", "Requests that the gateway refused or cut off."},
              {{"route", route}, {"reason", http::reasons[reason].name}}, count);
  }
}

using Label = std::pair<std::string_view, std::string_view>;

/// Nothing before the first response, so that thousands of idle endpoints add no series.
void expose_responses(Exposition& out, const Family& counts, const Family& seconds, Label owner, Label member,
                      const telemetry::ResponseCounts& responses) {
  const telemetry::ResponseCounts::Totals totals = responses.totals();
  if (totals.count == 0) return;
  for (std::size_t i = 0; i < totals.by_class.size(); ++i) {
    const std::string_view name = telemetry::ResponseCounts::class_names[i];
    // A rate misses the first errors unless their series began at 0.
    if (totals.by_class[i] > 0 || name == "5xx")
      out.add(counts, {owner, member, {"class", name}}, totals.by_class[i]);
  }
  out.add(seconds, {owner, member}, totals.seconds);
}

void expose_split(Exposition& out, const proxy::Route& route) {
  for (const proxy::Destination& side : route.destinations) {
    if (const auto& counts = side.upstream_client.split_counts)
      expose_responses(
          out,
          {"tidegate_split_responses_total", "counter", "Calls to one side of a split, by class of status."},
          {"tidegate_split_response_seconds_total", "counter",
           "The time that those calls took to their heads."},
          {"route", route.options->name}, {"upstream", side.name()}, *counts);
  }
}

void expose_tracing(Exposition& out, const telemetry::SpanExporter::Report& spans) {
  out.add({"tidegate_trace_spans_exported_total", "counter", "Spans that the collector took."}, {},
          spans.exported);
  constexpr Family dropped{"tidegate_trace_spans_dropped_total", "counter",
                           "Spans that were lost, by cause."};
  out.add(dropped, {{"cause", "queue_full"}}, spans.queue_full);
  out.add(dropped, {{"cause", "rejected"}}, spans.rejected);
  out.add(dropped, {{"cause", "unreachable"}}, spans.unreachable);
  out.add({"tidegate_trace_queue_bytes", "gauge", "Spans that wait for the collector."}, {},
          spans.queued_bytes);
  out.add({"tidegate_trace_collector_up", "gauge", "0 while exports fail."}, {}, spans.error.empty() ? 1 : 0);
}

void expose_endpoint(Exposition& out, std::string_view upstream, const upstream::Endpoint& endpoint) {
  out.add({"tidegate_endpoint_available", "gauge", "1 if the endpoint takes requests."},
          {{"upstream", upstream}, {"endpoint", endpoint.id}}, is_available(endpoint) ? 1 : 0);
  expose_responses(
      out, {"tidegate_endpoint_responses_total", "counter", "Responses of an endpoint, by class of status."},
      {"tidegate_endpoint_response_seconds_total", "counter",
       "The time that those responses took to their heads."},
      {"upstream", upstream}, {"endpoint", endpoint.id}, endpoint.responses);
  if (const std::uint64_t cuts = endpoint.attempts.total(upstream::Endpoint::cut))
    out.add(
        {"tidegate_endpoint_cuts_total", "counter", "Responses that an endpoint cut off after their head."},
        {{"upstream", upstream}, {"endpoint", endpoint.id}}, cuts);
  for (std::size_t reason = 0; reason < http::reasons.size(); ++reason) {
    const std::uint64_t count = endpoint.attempts.total(reason);
    if (count > 0 || reason == 0)
      out.add({"tidegate_upstream_attempts_total", "counter", "Tries at an endpoint, by how they ended."},
              {{"upstream", upstream},
               {"endpoint", endpoint.id},
               {"outcome", reason == 0 ? "response" : http::reasons[reason].name}},
              count);
  }
}

void expose_breaker(Exposition& out, std::string_view family, std::string_view label, std::string_view owner,
                    resilience::Breaker& breaker) {
  const auto state = static_cast<std::size_t>(breaker.status(Clock::now()).state);
  for (std::size_t i = 0; i < resilience::Breaker::state_names.size(); ++i)
    out.add({family, "gauge", "1 for the state that the breaker is in."},
            {{label, owner}, {"state", resilience::Breaker::state_names[i]}}, i == state ? 1 : 0);
}

void expose_bulkhead(Exposition& out, const std::array<std::string_view, 3>& families,
                     const metrics::Labels& labels, const resilience::Bulkhead& bulkhead) {
  out.add({families[0], "gauge", "Calls that hold a slot."}, labels, bulkhead.active());
  out.add({families[1], "gauge", "Calls that wait for a slot."}, labels, bulkhead.queued());
  out.add({families[2], "gauge", "Slots."}, labels, bulkhead.limit());
}

void expose_guards(Exposition& out, std::string_view route, const upstream::RouteGuards& guards) {
  if (guards.breaker) expose_breaker(out, "tidegate_route_breaker_state", "route", route, *guards.breaker);
  if (guards.bulkhead)
    expose_bulkhead(
        out,
        {"tidegate_route_bulkhead_active", "tidegate_route_bulkhead_queued", "tidegate_route_bulkhead_limit"},
        {{"route", route}}, *guards.bulkhead);
}

void expose_upstream(Exposition& out, upstream::Upstream& upstream) {
  const metrics::Labels labels = {{"upstream", upstream.name}};
  const std::shared_ptr<const upstream::EndpointSet> endpoints = upstream.endpoints();
  const upstream::Options& options = *endpoints->settings->options;
  out.add({"tidegate_upstream_duration_seconds", "histogram",
           "From a call's start to its response head, over all attempts."},
          labels, upstream.duration);
  out.add({"tidegate_retries_total", "counter", "Attempts after a call's first."}, labels,
          upstream.retries.total());
  expose_breaker(out, "tidegate_breaker_state", "upstream", upstream.name, upstream.breaker);
  if (const std::uint64_t hedges = upstream.hedges.total(); hedges > 0 || options.policy().hedge) {
    out.add({"tidegate_hedges_total", "counter", "Second attempts that were sent beside a slow first one."},
            labels, hedges);
    out.add({"tidegate_hedges_won_total", "counter", "Hedges whose head came first."}, labels,
            upstream.hedges_won.total());
  }
  if (options.bulkhead)
    expose_bulkhead(out, {"tidegate_bulkhead_active", "tidegate_bulkhead_queued", "tidegate_bulkhead_limit"},
                    labels, upstream.bulkhead);
  for (const upstream::EndpointSet::Entry& entry : endpoints->entries)
    expose_endpoint(out, upstream.name, *entry.endpoint);
}

void expose_source(Exposition& out, std::string_view upstream, const discovery::SourceReport& report) {
  const metrics::Labels labels = {{"upstream", upstream}, {"source", discovery::name_of(report.kind)}};
  out.add({"tidegate_discovery_up", "gauge", "1 while the source answers."}, labels,
          report.state == discovery::SourceStatus::State::ok ? 1 : 0);
  out.add({"tidegate_discovery_age_seconds", "gauge", "Since the source last answered, or was first asked."},
          labels, to_seconds(Clock::now() - report.answered_at));
  out.add({"tidegate_discovery_skipped_instances", "gauge", "Malformed instances in the last answer."},
          labels, report.skipped);
}

void expose_limit(Exposition& out, std::string_view name, const ratelimit::Limit& limit) {
  for (std::size_t i = 0; i < ratelimit::Limit::outcome_names.size(); ++i)
    out.add({"tidegate_rate_limit_decisions_total", "counter", "What limits decided."},
            {{"limit", name}, {"decision", ratelimit::Limit::outcome_names[i]}},
            limit.counts->outcomes.total(i));
  out.add({"tidegate_rate_limit_evictions_total", "counter", "Keys in use that were dropped at max_keys."},
          {{"limit", name}}, limit.evictions());
  if (limit.options.store != ratelimit::LimitOptions::Store::local)
    out.add(
        {"tidegate_rate_limit_unbooked_keys", "gauge", "Keys with usage that Redis has not been told of."},
        {{"limit", name}}, limit.unbooked_keys());
}

void expose_concurrency_limit(Exposition& out, std::string_view name, ratelimit::InFlight& in_flight) {
  for (std::size_t i = 0; i < ratelimit::InFlight::outcome_names.size(); ++i)
    out.add({"tidegate_concurrency_limit_decisions_total", "counter", "What concurrency limits decided."},
            {{"limit", name}, {"decision", ratelimit::InFlight::outcome_names[i]}},
            in_flight.outcomes.total(i));
  out.add({"tidegate_concurrency_limit_in_flight", "gauge", "Requests that hold a slot, of all keys."},
          {{"limit", name}}, in_flight.totals().requests);
}

void expose_introspection(Exposition& out, const gateway::Snapshot& snapshot) {
  // Several filters may ask one server, each under its own login.
  std::map<std::pair<std::string_view, std::string_view>, std::uint64_t> counts;
  for (const auto& introspector : snapshot.introspectors) {
    const std::string_view server = introspector->server.url.authority;
    for (std::size_t i = 0; i < auth::Introspection::result_names.size(); ++i)
      counts[{server, auth::Introspection::result_names[i]}] += introspector->calls.total(i);
    counts[{server, "refused"}] += introspector->refusals.total();
  }
  for (const auto& [labels, count] : counts)
    out.add({"tidegate_introspections_total", "counter",
             "Tokens that a server was to be asked about, by result."},
            {{"server", labels.first}, {"result", labels.second}}, count);
}

void expose_script(Exposition& out, std::string_view name, const script::Stats& stats) {
  out.add({"tidegate_script_requests_total", "counter", "Requests that a script ran for."},
          {{"script", name}}, stats.requests.total());
  out.add({"tidegate_script_cpu_seconds_total", "counter", "CPU time that a script took."},
          {{"script", name}}, to_seconds(stats.cpu()));
  for (std::size_t i = 0; i < script::Stats::fault_names.size(); ++i)
    out.add({"tidegate_script_failures_total", "counter", "Requests for which a script failed, by cause."},
            {{"script", name}, {"cause", script::Stats::fault_names[i]}}, stats.faults.total(i));
  for (const auto& [counted, total] : stats.counts())
    out.add({"tidegate_script_counts_total", "counter", "What a script has counted."},
            {{"script", name}, {"name", counted}}, total);
}

void expose_scripts(Exposition& out, const script::Environment& scripts) {
  for (const auto& [name, stats] : scripts.stats) expose_script(out, name, *stats);
  const script::SharedStore::Totals shared = scripts.shared->totals();
  out.add({"tidegate_lua_memory_bytes", "gauge", "What the Lua states of all workers hold."}, {},
          script::memory_in_use());
  out.add({"tidegate_lua_shared_bytes", "gauge", "What tidegate.shared holds."}, {}, shared.bytes);
  out.add({"tidegate_lua_shared_evictions_total", "counter", "Values that were dropped at lua_shared."}, {},
          shared.evictions);
}

void expose_cache(Exposition& out, const cache::Environment& cache) {
  for (const auto& [route, stats] : cache.routes) {
    for (std::size_t i = 0; i < cache::result_names.size(); ++i)
      out.add({"tidegate_cache_requests_total", "counter", "What caches did with requests."},
              {{"route", route}, {"result", cache::result_names[i]}}, stats->results.total(i));
    out.add({"tidegate_cache_hidden_failures_total", "counter", "Failed calls that a stale reply covered."},
            {{"route", route}}, stats->hidden_failures.total());
  }
  const cache::Store::Totals totals = cache.store->totals();
  out.add({"tidegate_cache_bytes", "gauge", "What counts against cache.max_size."}, {}, totals.bytes);
  out.add({"tidegate_cache_max_bytes", "gauge", "cache.max_size."}, {}, cache.store->max_size());
  out.add({"tidegate_cache_entries", "gauge", "Stored replies."}, {}, totals.entries);
  out.add({"tidegate_cache_evictions_total", "counter", "Replies that were dropped to make room."}, {},
          totals.evictions);
  out.add({"tidegate_cache_purged_total", "counter", "Replies that a purge or an unsafe method dropped."}, {},
          totals.purged);
}

void expose_compression(Exposition& out, const compression::Stats& stats) {
  for (std::size_t i = 0; i < compression::encoding_names.size(); ++i) {
    const metrics::Labels labels = {{"encoding", compression::encoding_names[i]}};
    const compression::Stats::Totals totals = stats.totals(i);
    out.add({"tidegate_compressions_total", "counter", "Bodies that were compressed."}, labels,
            totals.replies);
    out.add({"tidegate_compression_input_bytes_total", "counter", "What the compressor was given."}, labels,
            totals.bytes_in);
    out.add({"tidegate_compression_output_bytes_total", "counter", "What it made of that."}, labels,
            totals.bytes_out);
  }
}

void expose_cluster(Exposition& out, const gateway::Cluster::Report& cluster) {
  out.add({"tidegate_kubernetes_synced", "gauge", "1 while every watch of the cluster works."}, {},
          cluster.is_synced ? 1 : 0);
  out.add({"tidegate_kubernetes_leader", "gauge", "1 while this replica writes statuses."}, {},
          cluster.is_leader ? 1 : 0);
  out.add({"tidegate_kubernetes_objects", "gauge", "Objects of the cluster that are held."}, {},
          cluster.objects);
  out.add({"tidegate_kubernetes_faulty_objects", "gauge", "Objects that are not served as they are written."},
          {}, cluster.faulty);
}

void expose_acme(Exposition& out, const acme::NameReport& report) {
  constexpr Micros second = 1'000'000;
  const metrics::Labels labels = {{"name", report.name}};
  out.add({"tidegate_acme_expiry_timestamp_seconds", "gauge",
           "When a name's certificate expires. 0 while it has none."},
          labels, report.expires_at.value_or(0) / second);
  out.add({"tidegate_acme_next_order_timestamp_seconds", "gauge", "When its next order is due."}, labels,
          report.next_order_at / second);
  out.add({"tidegate_acme_failing", "gauge",
           "1 from a failed order until one succeeds, and while the storage fails."},
          labels, report.error.empty() && report.storage_error.empty() ? 0 : 1);
  constexpr Family orders{"tidegate_acme_orders_total", "counter", "Orders of this process, by result."};
  out.add(orders, {{"name", report.name}, {"result", "success"}}, report.issued);
  out.add(orders, {{"name", report.name}, {"result", "failure"}}, report.failed);
}

void expose_memory(Exposition& out, const server::MemoryReport& memory) {
  if (!memory.limit) return;
  out.add({"tidegate_memory_limit_bytes", "gauge", "server.max_memory."}, {}, memory.limit->bytes);
  out.add({"tidegate_memory_used_bytes", "gauge", "What counts against it."}, {}, memory.used());
  out.add({"tidegate_memory_socket_bytes", "gauge", "The part of that in the kernel's socket buffers."}, {},
          memory.sockets);
  out.add({"tidegate_memory_connection_bytes", "gauge",
           "An estimate of the part that clients' connections hold."},
          {}, memory.connections);
  out.add({"tidegate_memory_pressure", "gauge",
           "1 while trimming, 2 while shedding connections, 3 while refusing requests."},
          {}, static_cast<int>(memory.pressure));
  out.add({"tidegate_memory_cache_dropped_bytes_total", "counter", "Cached replies that were given up."}, {},
          memory.dropped_from_cache);
  out.add({"tidegate_memory_shed_connections_total", "counter", "Connections that were closed."}, {},
          memory.shed_connections);
}

void expose_certificates(Exposition& out, const gateway::Options& options) {
  const auto expiries = gateway::Expiries::of(options);
  for (const auto& [file, time] : expiries.certificates)
    out.add({"tidegate_certificate_expiry_timestamp_seconds", "gauge", "When a certificate expires."},
            {{"file", file}}, time);
  for (const auto& [file, time] : expiries.revocation_lists)
    out.add({"tidegate_crl_expiry_timestamp_seconds", "gauge", "When a revocation list is out of date."},
            {{"file", file}}, time);
}

}  // namespace

std::string metrics_text(const GatewayState& gateway, metrics::Format format) {
  const gateway::Snapshot& snapshot = *gateway.snapshot;
  Exposition out(format);
  expose_route(out, "", *snapshot.unrouted->stats, nullptr);
  for (const auto& route : snapshot.routes) {
    expose_route(out, route->options->name, *route->stats, route->options.get());
    expose_split(out, *route);
    if (route->guards) expose_guards(out, route->options->name, *route->guards);
  }
  for (const auto& upstream : snapshot.all_upstreams()) expose_upstream(out, *upstream);
  for (const auto& [upstream, report] : gateway.sources) expose_source(out, upstream, report);
  for (const auto& [prefix, report] : gateway.catalogs) expose_source(out, prefix + "*", report);
  for (const auto& [name, limit] : snapshot.limits) expose_limit(out, name, *limit);
  for (const auto& [name, limit] : snapshot.concurrency_limits)
    expose_concurrency_limit(out, name, *limit->in_flight);
  expose_introspection(out, snapshot);
  if (snapshot.scripts) expose_scripts(out, *snapshot.scripts);
  if (snapshot.cache) expose_cache(out, *snapshot.cache);
  if (snapshot.compression) expose_compression(out, *snapshot.compression);
  if (snapshot.telemetry_settings.tracing) expose_tracing(out, gateway.spans);
  expose_certificates(out, snapshot.options);
  if (gateway.cluster) expose_cluster(out, *gateway.cluster);
  if (gateway.acme) {
    for (const acme::NameReport& report : *gateway.acme) expose_acme(out, report);
  }
  expose_memory(out, gateway.memory);

  out.add({"tidegate_config_files", "gauge", "The main file and those that it includes."}, {},
          snapshot.options.own_files().size());
  constexpr Family reloads{"tidegate_config_reloads_total", "counter", "Reloads, by result."};
  out.add(reloads, {{"result", "success"}}, gateway.reloads.successes);
  out.add(reloads, {{"result", "failure"}}, gateway.reloads.failures);
  out.add({"tidegate_config_last_reload_successful", "gauge", "0 from a refused reload until one succeeds."},
          {}, gateway.reloads.last.ok() ? 1 : 0);
  out.add({"tidegate_config_generation", "gauge", "How many configs have been put in force."}, {},
          gateway.reloads.generation);
  out.add({"tidegate_connections_active", "gauge", "Open client connections."}, {}, gateway.connections);
  out.add({"tidegate_redis_errors_total", "counter", "Calls to Redis that failed or timed out."}, {},
          snapshot.redis_membership->errors.total());
  out.add({"tidegate_access_log_dropped_total", "counter", "Access lines that could not be written."}, {},
          gateway.access_lines_dropped);
  out.add({"tidegate_taps_open", "gauge", "Readers of /tap."}, {}, gateway.open_taps);
  out.add({"tidegate_tap_dropped_total", "counter", "Lines that a tap's reader was too slow for."}, {},
          gateway.tap_lines_dropped);
  out.add({"tidegate_build_info", "gauge", "Always 1."}, {{"version", version()}}, 1);
  metrics::expose_process(out);
  return out.text();
}

}  // namespace tidegate::admin
