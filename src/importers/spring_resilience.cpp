#include <algorithm>

#include "hystrix.hpp"
#include "spring_properties.hpp"
#include "spring_route.hpp"

namespace tidegate::importers {

namespace {

/// The settings of one of Resilience4j's instances, over those that it inherits. `module` is such as
/// "circuitbreaker".
Layers instance_of(const SpringBoot& boot, std::string_view module, const std::string& name) {
  const Value& all = boot["resilience4j"][module];
  Layers layers{
      {&all["instances"].member(name), &all["backends"].member(name), &all["configs"].member(name)}};
  for (std::size_t i = 0; i < layers.maps.size() && i < 16; ++i) {
    if (const Value& base = (*layers.maps[i])["baseConfig"])
      layers.maps.push_back(&all["configs"].member(base.fixed()));
  }
  layers.maps.push_back(&all["configs.default"]);
  return layers;
}

Yaml statuses_in(const Value& value) {
  Yaml statuses;
  for (const std::string& name : value.fixed_texts()) statuses.add(status_named(name, value.at));
  return statuses;
}

void leave_out_fallback(SpringEffects& effects, const SpringCall& filter) {
  if (const Value& uri = filter.argument("fallbackUri"); !uri.is_empty())
    effects.notes.leave_out(uri.at, fmt::format("the fallback at {}; give the route a fallback, or its "
                                                "clients get the gateway's own 502, 503 or 504",
                                                uri.text()));
}

void add_circuit_breaker(SpringEffects& effects, const SpringCall& filter) {
  const std::string name = filter.argument(0, filter.named()["id"] ? "id" : "name").fixed(effects.route);
  const Layers settings = instance_of(effects.boot, "circuitbreaker", name);
  const bool is_by_time = relaxed(settings["slidingWindowType"].fixed()) == "timebased";
  const std::int64_t size =
      settings["slidingWindowSize"].integer(settings["ringBufferSizeInClosedState"].integer(100));
  const std::int64_t least = settings["minimumNumberOfCalls"].integer(100);
  const Yaml statuses = statuses_in(filter.argument("statusCodes"));
  const Value& slow = settings["slowCallDurationThreshold"];
  effects.call_settings.set(
      "breaker",
      Yaml::map({{"window", is_by_time ? duration_of(1e3 * static_cast<double>(size)) : "1m"},
                 {"min_requests", is_by_time ? least : std::min(least, size)},
                 {"error_percent", settings["failureRateThreshold"].real(50)},
                 {"open_for", duration_of(milliseconds_in(settings["waitDurationInOpenState"], 60e3))},
                 {"trials", settings["permittedNumberOfCallsInHalfOpenState"].integer(10)},
                 {"slow_call", only_if(!slow.is_empty(), duration_of(milliseconds_in(slow, 0)))},
                 {"failure_statuses", statuses ? statuses : Yaml::literal("[]")}}));
  if (!is_by_time)
    effects.notes.note(filter.at, "the breaker looks at the last minute, and not at a count of calls");

  const Layers time_limiter = instance_of(effects.boot, "timelimiter", name);
  const Value& limit = time_limiter["timeoutDuration"];
  const bool limits_time =
      !effects.boot["spring.cloud.circuitbreaker.resilience4j.disableTimeLimiter"].flag();
  if (limits_time && limit)
    effects.call_settings.set("timeouts", "response", duration_of(milliseconds_in(limit, 0)));
  if (limits_time && !limit)
    effects.notes.note(filter.at,
                       "Resilience4j's default time limit of 1s is not applied, since Java code often "
                       "changes it; see timeouts.response");
  const Layers bulkhead = instance_of(effects.boot, "bulkhead", name);
  if (const Value& calls = bulkhead["maxConcurrentCalls"])
    effects.call_settings.set("bulkhead", "max_concurrent", calls.integer(0));
  leave_out_fallback(effects, filter);
}

void add_hystrix(SpringEffects& effects, const SpringCall& filter) {
  const HystrixCommand command(effects.boot, filter.argument(0, "name").fixed(effects.route));
  const Yaml breaker = command.breaker(effects.notes);
  effects.call_settings.set("breaker", breaker ? breaker : Yaml::literal("{}"));
  effects.call_settings.set("bulkhead", command.semaphore(10));
  if (const double timeout = command.timeout(1000); timeout > 0)
    effects.call_settings.set("timeouts", "response", duration_of(timeout));
  leave_out_fallback(effects, filter);
}

void add_retry(SpringEffects& effects, const SpringCall& filter) {
  Yaml when = std::vector<std::string>{"connect", "reset", "timeout"};
  const Value& series = filter.argument("series");
  for (const std::string& name : series ? series.fixed_texts() : std::vector<std::string>{"SERVER_ERROR"})
    when.add(relaxed(name) == "servererror" ? "5xx" : relaxed(name) == "clienterror" ? "4xx" : name);
  const Yaml statuses = statuses_in(filter.argument(1, "statuses"));
  for (const auto& [no_key, status] : statuses.entries()) when.add(status);
  const std::vector<std::string> methods = filter.argument(2, "methods").fixed_texts();
  const bool repeats_any = std::ranges::any_of(
      methods, [](const std::string& method) { return iequals(method, "POST") || iequals(method, "PATCH"); });
  effects.notes.note(filter.at, repeats_any ? "requests of every method are retried"
                                            : "PUT, DELETE and HEAD are retried as GET is");

  const double first = milliseconds_in(filter.argument(3, "backoff.firstBackoff"), 0);
  const double longest = milliseconds_in(filter.argument(4, "backoff.maxBackoff"), 0);
  const std::int64_t count = std::min<std::int64_t>(filter.argument(0, "retries").integer(3), 10);
  effects.call_settings.set(
      "retries", Yaml::map({{"max", count},
                            {"when", when},
                            {"non_idempotent", only_if(repeats_any, true)},
                            {"backoff", Yaml::map({{"base", only_if(first > 0, duration_of(first))},
                                                   {"max", only_if(longest > 0, duration_of(longest))}})}}));
  filter.rest();
}

void add_rate_limit(SpringEffects& effects, const SpringCall& filter) {
  const Layers settings{{&filter.named()["redis-rate-limiter"],
                         &effects.gateway["redis-rate-limiter.config"].member(effects.route)}};
  if (!settings["replenishRate"]) throw Unsupported(filter.at, "the rate limiter's figures are in Java code");
  const std::int64_t rate = settings["replenishRate"].integer(0);
  const std::int64_t burst = settings["burstCapacity"].integer(1);
  const std::int64_t cost = settings["requestedTokens"].integer(1);
  if (burst < cost) throw Unsupported(filter.at, "the rate limiter refuses every request");
  effects.boot.use_redis(filter.at);
  effects.model.add_limit(effects.filters, effects.route,
                          Yaml::map({{"limit", rate},
                                     {"per", "1s"},
                                     {"burst", only_if(burst != rate, burst)},
                                     {"cost", only_if(cost != 1, cost)},
                                     {"store", "redis"}}));
  filter.named().skip({"key-resolver", "rate-limiter", "deny-empty-key", "empty-key-status"});
  effects.notes.leave_out(
      filter.at,
      "the limit's KeyResolver, which is Java code; it counts by the client's address until you set its key");
}

}  // namespace

bool add_spring_resilience_filter(SpringEffects& effects, const SpringCall& filter) {
  const auto add = filter.is("CircuitBreaker")       ? add_circuit_breaker
                   : filter.is("Hystrix")            ? add_hystrix
                   : filter.is("Retry")              ? add_retry
                   : filter.is("RequestRateLimiter") ? add_rate_limit
                                                     : nullptr;
  if (add != nullptr) add(effects, filter);
  return add != nullptr;
}

}  // namespace tidegate::importers
