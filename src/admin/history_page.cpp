#include <cmath>

#include "reports.hpp"

namespace tidegate::admin {

namespace {

using Counter = TrafficHistory::Counter;
using Counts = TrafficHistory::Counts;
using Kind = TrafficHistory::Kind;
using Measure = TrafficHistory::Measure;

constexpr int max_points = 90;
constexpr Duration recent_span = 10s;

struct Figure {
  std::string_view name;
  Counter counter;
  bool charted = true;
};

std::vector<Figure> figures_of(Kind kind) {
  const Figure requests{"requests", {Measure::requests, 0}};
  const Figure failed{"failed", {Measure::failed, 0}};
  if (kind == Kind::route) return {requests, failed, {"fallbacks", {Measure::fallbacks, 0}, false}};
  if (kind == Kind::upstream) return {requests, failed, {"retries", {Measure::retries, 0}, false}};
  std::vector<Figure> decisions;
  decisions.reserve(ratelimit::Limit::outcome_names.size());
  for (const std::string_view name : ratelimit::Limit::outcome_names)
    decisions.push_back({name, {Measure::decision, decisions.size()}});
  return decisions;
}

/// One subject's counts over the whole span, the last seconds, and each point of a chart.
struct Summary {
  void add(const Counts& counts, std::size_t point, bool is_recent) {
    TrafficHistory::add(whole, counts);
    TrafficHistory::add(points[point], counts);
    if (is_recent) TrafficHistory::add(recent, counts);
  }

  Counts whole;
  Counts recent;
  std::map<std::size_t, Counts> points;
};

struct Point {
  Time start;
  Time end;
  std::size_t connections = 0;
};

std::uint64_t count_of(const Counts& counts, Counter counter) {
  const auto found = counts.find(counter);
  return found == counts.end() ? 0 : found->second;
}

/// In seconds, and NaN without requests.
double percentile(const Counts& counts, std::uint64_t percent) {
  std::uint64_t total = 0;
  for (const auto& [counter, count] : counts) total += counter.first == Measure::latency ? count : 0;
  std::uint64_t seen = 0;
  for (const auto& [counter, count] : counts) {
    if (counter.first == Measure::latency && 100 * (seen += count) >= percent * total)
      return metrics::FineHistogram::middle_seconds(counter.second);
  }
  return NAN;
}

void write_counts(JsonWriter& json, Kind kind, const Counts& counts) {
  for (const Figure& figure : figures_of(kind)) json.member(figure.name, count_of(counts, figure.counter));
  if (kind != Kind::route) return;
  json.key("statuses").object([&] {
    for (const auto& [counter, count] : counts) {
      if (counter.first == Measure::status) json.member(std::to_string(counter.second), count);
    }
  });
  json.key("errors").object([&] {
    for (const auto& [counter, count] : counts) {
      if (counter.first == Measure::reason) json.member(http::reasons[counter.second].name, count);
    }
  });
  for (const int percent : {50, 90, 99})
    json.member(fmt::format("p{}", percent), percentile(counts, percent));
}

void write_summary(JsonWriter& json, Kind kind, const Summary& summary, std::size_t points,
                   bool charts_latency = false) {
  const auto series = [&](std::string_view name, const auto& value_of) {
    json.key(name).array([&] {
      const Counts none;
      for (std::size_t i = 0; i < points; ++i) {
        const auto found = summary.points.find(i);
        json.value(value_of(found == summary.points.end() ? none : found->second));
      }
    });
  };
  json.object([&] {
    write_counts(json, kind, summary.whole);
    json.key("recent").object([&] { write_counts(json, kind, summary.recent); });
    json.key("series").object([&] {
      for (const Figure& figure : figures_of(kind)) {
        if (figure.charted)
          series(figure.name, [&](const Counts& counts) { return count_of(counts, figure.counter); });
      }
      if (!charts_latency) return;
      series("p50", [](const Counts& counts) { return percentile(counts, 50); });
      series("p99", [](const Counts& counts) { return percentile(counts, 99); });
    });
  });
}

void write_points(JsonWriter& json, const std::vector<Point>& points) {
  const double epoch = static_cast<double>(wall_clock_offset()) / 1e6;
  json.array([&] {
    for (const Point& point : points) {
      json.object([&] {
        json.member("end", epoch + to_seconds(point.end.time_since_epoch()));
        json.member("seconds", to_seconds(point.end - point.start));
        json.member("connections", point.connections);
      });
    }
  });
}

}  // namespace

std::string history_json(const TrafficHistory& history, Duration span) {
  const Time now = history.steps().back().end;
  // While the history is shorter than the span, its points are too.
  const Duration covered = std::min(span, now - history.steps().front().start);
  const Duration width =
      TrafficHistory::step_length *
      std::max<std::int64_t>(
          1, (covered / max_points + TrafficHistory::step_length - 1ns) / TrafficHistory::step_length);

  std::vector<Point> points;
  Summary all;
  std::map<TrafficHistory::Subject, Summary> summaries;
  Time recent_start = now;
  for (const TrafficHistory::Step& step : history.steps()) {
    if (step.end <= now - span) continue;
    // Points are aligned to the clock, so that a chart does not change shape from one poll to the next.
    if (points.empty() ||
        step.start.time_since_epoch() / width != points.back().start.time_since_epoch() / width)
      points.push_back({step.start});
    points.back().end = step.end;
    points.back().connections = std::max(points.back().connections, step.connections);
    const bool is_recent = step.end > now - recent_span;
    if (is_recent) recent_start = std::min(recent_start, step.start);
    for (const auto& [subject, counts] : step.counts) {
      summaries[subject].add(counts, points.size() - 1, is_recent);
      if (subject.first == Kind::route) all.add(counts, points.size() - 1, is_recent);
    }
  }

  return json_object([&](JsonWriter& json) {
    json.member("seconds", to_seconds(now - points.front().start));
    json.member("recent_seconds", to_seconds(now - recent_start));
    write_points(json.key("points"), points);
    write_summary(json.key("all"), Kind::route, all, points.size(), true);
    write_summary(json.key("unrouted"), Kind::route, summaries[{Kind::route, ""}], points.size());
    const auto write_kind = [&](std::string_view key, Kind kind) {
      json.key(key).object([&] {
        for (const auto& [subject, summary] : summaries) {
          if (subject.first == kind && !subject.second.empty())
            write_summary(json.key(subject.second), kind, summary, points.size());
        }
      });
    };
    write_kind("routes", Kind::route);
    write_kind("upstreams", Kind::upstream);
    write_kind("limits", Kind::limit);
  });
}

}  // namespace tidegate::admin
