#include "traffic_sampler.hpp"

namespace tidegate::admin {

namespace {

using Counts = TrafficHistory::Counts;
using Kind = TrafficHistory::Kind;
using Measure = TrafficHistory::Measure;

void put(Counts& counts, Measure measure, std::size_t number, std::uint64_t total) {
  if (total > 0) counts[{measure, static_cast<std::uint16_t>(number)}] += total;
}

Counts totals_of(const telemetry::RouteStats& stats) {
  Counts counts;
  for (const auto& [status, total] : stats.statuses.totals()) {
    put(counts, Measure::requests, 0, total);
    put(counts, Measure::failed, 0, status >= 500 ? total : 0);
    put(counts, Measure::status, status, total);
  }
  if (counts.empty()) return counts;
  put(counts, Measure::fallbacks, 0, stats.fallbacks.total());
  for (std::size_t reason = 1; reason < http::reasons.size(); ++reason)
    put(counts, Measure::reason, reason, stats.errors.total(reason));
  const metrics::FineHistogram::Totals buckets = stats.fine_duration.totals();
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    if (buckets[i] > 0) put(counts, Measure::latency, i, buckets[i]);
  }
  return counts;
}

Counts totals_of(const upstream::Upstream& upstream) {
  Counts counts;
  put(counts, Measure::requests, 0, upstream.requests.total());
  put(counts, Measure::failed, 0, upstream.failures.total());
  put(counts, Measure::retries, 0, upstream.retries.total());
  return counts;
}

Counts totals_of(const ratelimit::Limit::Counts& limit) {
  Counts counts;
  for (std::size_t i = 0; i < ratelimit::Limit::outcome_names.size(); ++i)
    put(counts, Measure::decision, i, limit.outcomes.total(i));
  return counts;
}

Counts difference(const Counts& now, const Counts& before) {
  Counts grown;
  for (const auto& [counter, total] : now) {
    const auto old = before.find(counter);
    const std::uint64_t more = total - (old == before.end() ? 0 : old->second);
    put(grown, counter.first, counter.second, counter.first == Measure::latency ? more & UINT32_MAX : more);
  }
  return grown;
}

}  // namespace

TrafficHistory::CountsBySubject TrafficSampler::growth(const gateway::Snapshot& snapshot) {
  TrafficHistory::CountsBySubject grown;
  std::erase_if(readings_, [](const auto& entry) { return entry.second.source.expired(); });
  const auto reading_of = [&](const auto& source) -> Reading& {
    const auto [entry, is_new] = readings_.try_emplace(source.get());
    if (is_new) entry->second.source = source;
    return entry->second;
  };
  const auto read = [&](Kind kind, const std::string& name, const auto& source) {
    Counts totals = totals_of(*source);
    Reading& last = reading_of(source);
    if (totals != last.totals) grown[{kind, name}] = difference(totals, last.totals);
    last.totals = std::move(totals);
  };
  const auto read_route = [&](const std::string& name, const std::shared_ptr<telemetry::RouteStats>& stats) {
    const std::uint64_t requests = stats->duration.totals().cumulative.back();
    if (requests == 0) return;
    Reading& last = reading_of(stats);
    const bool is_idle = std::exchange(last.requests, requests) == requests;
    // It is read once more after its last request, which may have been half counted.
    if (!std::exchange(last.settled, is_idle) || !is_idle) read(Kind::route, name, stats);
  };
  read_route("", snapshot.unrouted->stats);
  for (const auto& route : snapshot.routes) read_route(route->options->name, route->stats);
  for (const auto& upstream : snapshot.all_upstreams()) read(Kind::upstream, upstream->name, upstream);
  for (const auto& [name, limit] : snapshot.limits) read(Kind::limit, name, limit->counts);
  return grown;
}

}  // namespace tidegate::admin
