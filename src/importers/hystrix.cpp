#include "hystrix.hpp"

#include <algorithm>

namespace tidegate::importers {

HystrixCommand::HystrixCommand(const SpringBoot& boot, const std::string& key)
    : settings_{{&boot["hystrix.command"].member(key), &boot["hystrix.command.default"]}} {}

double HystrixCommand::timeout(double otherwise) const {
  return settings_["execution.timeout.enabled"].flag(true)
             ? settings_["execution.isolation.thread.timeoutInMilliseconds"].real(otherwise)
             : 0;
}

Yaml HystrixCommand::breaker(Notes& notes) const {
  if (const Value& forced = settings_["circuitBreaker.forceOpen"]; forced.flag())
    notes.close(forced.at, "the breaker is forced open, so nothing passed");
  if (!settings_["circuitBreaker.enabled"].flag(true) || settings_["circuitBreaker.forceClosed"].flag())
    return "off";
  const auto number = [&](std::string_view key, std::int64_t most) {
    return only_if(!settings_[key].fixed().empty(),
                   std::clamp<std::int64_t>(settings_[key].integer(0), 1, most));
  };
  const auto duration = [&](std::string_view key) {
    return only_if(!settings_[key].fixed().empty(), duration_of(settings_[key].real(0)));
  };
  return Yaml::map({{"window", duration("metrics.rollingStats.timeInMilliseconds")},
                    {"min_requests", number("circuitBreaker.requestVolumeThreshold", 1'000'000'000)},
                    {"error_percent", number("circuitBreaker.errorThresholdPercentage", 100)},
                    {"open_for", duration("circuitBreaker.sleepWindowInMilliseconds")}});
}

bool HystrixCommand::is_isolated_by_threads(bool otherwise) const {
  return iequals(settings_["execution.isolation.strategy"].fixed(otherwise ? "thread" : "semaphore"),
                 "thread");
}

Yaml HystrixCommand::semaphore(std::int64_t otherwise) const {
  // The most that a bulkhead takes. Files write more for "no bound".
  constexpr std::int64_t most = 10'000'000;
  return Yaml::map({{"max_concurrent",
                     std::min(most, settings_["execution.isolation.semaphore.maxConcurrentRequests"].integer(
                                        otherwise))}});
}

Yaml hystrix_thread_pool(const SpringBoot& boot, const std::string& key) {
  const Layers pool{{&boot["hystrix.threadpool"].member(key), &boot["hystrix.threadpool.default"]}};
  const std::int64_t core = pool["coreSize"].integer(10);
  const std::int64_t size = pool["allowMaximumSizeToDivergeFromCoreSize"].flag()
                                ? std::max(core, pool["maximumSize"].integer(10))
                                : core;
  const std::int64_t queue =
      std::min(pool["maxQueueSize"].integer(-1), pool["queueSizeRejectionThreshold"].integer(5));
  return Yaml::map({{"max_concurrent", size}, {"queue", only_if(queue > 0, queue)}});
}

}  // namespace tidegate::importers
