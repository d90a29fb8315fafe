#include "status_report.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "tidegate/base/json_reader.hpp"

namespace tidegate::cli {

namespace {

namespace json = boost::json;
using Subject = StatusReport::Subject;

constexpr double failing_share = 0.05;
// An endpoint is slow if it takes this many times as long as the fastest of its upstream, and at least this
// much longer.
constexpr double slow_factor = 3;
constexpr double slow_margin_seconds = 0.05;

double sum_of(const json::value& counts, std::string_view key_prefix = {}) {
  double sum = 0;
  if (!counts.is_object()) return sum;
  for (const auto& member : counts.get_object()) {
    if (std::string_view(member.key()).starts_with(key_prefix)) sum += number_at(member.value(), {});
  }
  return sum;
}

Traffic traffic_of_route(const json::value& route) {
  const double count = number_at(route, {"requests"});
  return {count, sum_of(value_at(route, {"statuses"}), "5") + number_at(route, {"late_failures"}), count,
          number_at(route, {"latency", "seconds"}),
          number_at(route, {"errors", "rate_limited"}) + number_at(route, {"errors", "concurrency_limited"})};
}

Traffic traffic_of_responses(const json::value& owner) {
  const double responses = sum_of(value_at(owner, {"responses"}));
  const double failures = number_at(owner, {"failures"});
  return {responses + failures,
          number_at(owner, {"responses", "5xx"}) + failures + number_at(owner, {"cuts"}), responses,
          number_at(owner, {"response_seconds"})};
}

void add_trouble(Subject& subject, std::string_view trouble, Tone tone) {
  if (trouble.empty()) return;
  subject.trouble.append(subject.trouble.empty() ? "" : "; ").append(trouble);
  subject.tone = std::max(subject.tone, tone);
}

/// Of a route's or an upstream's breaker and bulkhead.
std::string trouble_of_guards(const json::value& owner) {
  const std::string_view state = text_at(owner, {"breaker", "state"});
  if (!state.empty() && state != "closed") {
    const bool is_forced = text_at(owner, {"breaker", "force"}) == "open";
    return fmt::format(
        "breaker {}: {}", state,
        is_forced ? "an operator forced it" : text_at(owner, {"breaker", "last_trip", "cause"}));
  }
  const double limit = number_at(owner, {"bulkhead", "limit"});
  if (limit == 0 || number_at(owner, {"bulkhead", "active"}) < limit) return {};
  return fmt::format("bulkhead full, with {:.0f} queued", number_at(owner, {"bulkhead", "queued"}));
}

std::string trouble_of_source(const json::value& owner) {
  const std::string_view error = text_at(owner, {"discovery", "error"});
  return error.empty() ? "" : fmt::format("{} fails: {}", text_at(owner, {"discovery", "source"}), error);
}

void list_subjects(const json::value& page, StatusReport& report) {
  for (const json::value& route : items_at(page, {"routes"})) {
    const std::string name(text_at(route, {"name"}));
    Subject& added = report.routes.emplace_back(Subject{{}, name, traffic_of_route(route)});
    add_trouble(added, trouble_of_guards(route), Tone::bad);
    add_trouble(added, trouble_of_source(route), Tone::warning);
    for (const json::value& side : items_at(route, {"split"}))
      report.sides.push_back({name, std::string(text_at(side, {"upstream"})), traffic_of_responses(side)});
  }
  if (const Traffic unrouted = traffic_of_route(value_at(page, {"unrouted"})); unrouted.count > 0)
    report.routes.push_back({{}, "(no route)", unrouted});
  for (const json::value& upstream : items_at(page, {"upstreams"})) {
    for (const json::value& endpoint : items_at(upstream, {"endpoints"})) {
      Subject& added = report.endpoints.emplace_back(Subject{std::string(text_at(upstream, {"name"})),
                                                             std::string(text_at(endpoint, {"address"})),
                                                             traffic_of_responses(endpoint)});
      const std::string_view state = text_at(endpoint, {"state"});
      const std::string_view cause = text_at(endpoint, {"cause"});
      if (state != "available")
        add_trouble(added, fmt::format("{}{}{}", state, cause.empty() ? "" : ": ", cause),
                    state == "unhealthy" || state == "ejected" ? Tone::bad : Tone::warning);
    }
  }
}

void list_troubles(const json::value& page, std::vector<Table::Cell>& troubles) {
  const auto add = [&](std::string_view subject, std::string_view trouble, Tone tone) {
    if (!trouble.empty()) troubles.push_back({fmt::format("{}: {}", subject, trouble), tone});
  };
  if (value_at(page, {"draining"}) == true) add("the gateway", "draining", Tone::warning);
  for (const json::value& error : items_at(page, {"last_reload", "errors"}))
    add("the last reload was refused", text_at(error, {}), Tone::bad);
  for (const json::value& key : items_at(page, {"needs_restart"}))
    add("an upgrade or a restart is needed for", text_at(key, {}), Tone::warning);
  if (value_at(page, {"redis", "up"}) == false) add("Redis", "down", Tone::bad);
  add(fmt::format("tracing to {}", text_at(page, {"tracing", "collector"})),
      text_at(page, {"tracing", "error"}), Tone::warning);
  const std::string_view pressure = text_at(page, {"memory", "pressure"});
  if (pressure == "shedding" || pressure == "refusing")
    add("memory is short",
        pressure == "shedding" ? "connections are being closed" : "requests are being refused", Tone::bad);
  for (const json::value& certificate : items_at(page, {"acme", "certificates"})) {
    const std::string subject = fmt::format("the certificate for {}", text_at(certificate, {"name"}));
    const bool has_none = text_at(certificate, {"expires"}).empty();
    add(subject,
        unless_empty(text_at(certificate, {"error"})).value_or(has_none ? "none has been issued yet" : ""),
        has_none ? Tone::bad : Tone::warning);
    add(subject, text_at(certificate, {"storage_error"}), Tone::warning);
  }
  add("kubernetes", text_at(page, {"kubernetes", "error"}), Tone::bad);
  if (value_at(page, {"kubernetes", "synced"}) == false)
    add("kubernetes", "the view of the cluster is not current", Tone::warning);
  for (const json::value& fault : items_at(page, {"kubernetes", "faults"}))
    add(std::string(text_at(fault, {"object"})), text_at(fault, {"message"}), Tone::warning);
  for (const json::value& server : items_at(page, {"introspection"})) {
    if (value_at(server, {"failing"}) == true)
      add("introspection fails at", text_at(server, {"server"}), Tone::bad);
  }
  for (const json::value& upstream : items_at(page, {"upstreams"})) {
    const std::string subject = fmt::format("upstream {}", text_at(upstream, {"name"}));
    add(subject, trouble_of_guards(upstream), Tone::bad);
    add(subject, trouble_of_source(upstream), Tone::warning);
    const auto endpoints = items_at(upstream, {"endpoints"});
    if (std::ranges::none_of(
            endpoints, [](const json::value& endpoint) { return value_at(endpoint, {"available"}) == true; }))
      add(subject, "no endpoint is available", Tone::bad);
    for (const json::value& name : items_at(upstream, {"unresolved"}))
      add(subject, fmt::format("{} does not resolve: {}", text_at(name, {"name"}), text_at(name, {"error"})),
          Tone::warning);
  }
  std::ranges::stable_sort(troubles, std::greater(), &Table::Cell::tone);
}

void subtract(const std::vector<Subject>& earlier, std::vector<Subject>& subjects) {
  std::map<std::pair<std::string_view, std::string_view>, Traffic> before;
  for (const Subject& subject : earlier) before[{subject.owner, subject.name}] = subject.total;
  for (Subject& subject : subjects) {
    const Traffic& now = subject.total;
    const Traffic& then = before[{subject.owner, subject.name}];
    // A reload may have started the counts anew.
    subject.recent = then.count > now.count
                         ? now
                         : Traffic{now.count - then.count, now.failed - then.failed, now.timed - then.timed,
                                   now.seconds - then.seconds, now.limited - then.limited};
  }
}

void judge(std::vector<Subject>& subjects) {
  const auto mean_of = [](const Subject& subject) {
    return subject.latest().seconds / subject.latest().timed;
  };
  std::map<std::string, double> fastest;
  for (const Subject& subject : subjects) {
    // One that fails at once sets no standard.
    if (subject.owner.empty() || subject.latest().timed == 0 ||
        2 * subject.latest().failed > subject.latest().count)
      continue;
    double& least = fastest.try_emplace(subject.owner, mean_of(subject)).first->second;
    least = std::min(least, mean_of(subject));
  }
  for (Subject& subject : subjects) {
    const Traffic& traffic = subject.latest();
    if (traffic.failed > 0 && traffic.failed >= failing_share * traffic.count)
      add_trouble(subject,
                  fmt::format("{:.0f}% {}", 100 * traffic.failed / traffic.count,
                              subject.recent.count > 0 ? "fail" : "have failed"),
                  subject.recent.count > 0 ? Tone::bad : Tone::warning);
    if (traffic.limited > 0 && traffic.limited >= failing_share * traffic.count)
      add_trouble(subject, fmt::format("{:.0f}% over a limit", 100 * traffic.limited / traffic.count),
                  Tone::warning);
    const auto best = fastest.find(subject.owner);
    if (traffic.timed > 0 && best != fastest.end() &&
        mean_of(subject) > std::max(slow_factor * best->second, best->second + slow_margin_seconds))
      add_trouble(subject, fmt::format("slow: another takes {}", format_latency(best->second)),
                  Tone::warning);
  }
  std::ranges::stable_sort(subjects, std::greater(), [](const Subject& subject) {
    return std::tuple(subject.tone, subject.recent.count, subject.total.count);
  });
}

}  // namespace

StatusReport StatusReport::of(const json::value& earlier, const json::value& page) {
  StatusReport before;
  StatusReport report;
  list_subjects(earlier, before);
  list_subjects(page, report);
  list_troubles(page, report.troubles);
  for (const auto subjects : {&StatusReport::routes, &StatusReport::sides, &StatusReport::endpoints}) {
    subtract(before.*subjects, report.*subjects);
    judge(report.*subjects);
  }
  return report;
}

}  // namespace tidegate::cli
