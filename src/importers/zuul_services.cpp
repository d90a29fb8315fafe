#include "zuul_services.hpp"

#include <algorithm>

#include "hystrix.hpp"
#include "spring_properties.hpp"

namespace tidegate::importers {

namespace {

struct RibbonTimes {
  RibbonTimes(const SpringBoot& boot, const std::string& service) {
    const Layers ribbon = boot.ribbon_of(service);
    connect = ribbon["ConnectTimeout"].real(1000);
    read = ribbon["ReadTimeout"].real(1000);
    attempts = (std::clamp<std::int64_t>(ribbon["MaxAutoRetries"].integer(0), 0, 10) + 1) *
               (std::clamp<std::int64_t>(ribbon["MaxAutoRetriesNextServer"].integer(1), 0, 10) + 1);
    const double all_attempts = (connect + read) * static_cast<double>(attempts);
    const double hystrix = HystrixCommand(boot, service).timeout(all_attempts);
    total = hystrix > 0 ? hystrix : all_attempts;
  }

  double connect;
  double read;
  std::int64_t attempts;
  double total;
};

Yaml balancer_of(const Value& rule, Notes& notes) {
  const std::string text = rule.fixed();
  const std::string name = text.substr(text.rfind('.') + 1);
  if (name == "RandomRule") return "random";
  if (name == "BestAvailableRule") return "least_requests";
  if (name == "WeightedResponseTimeRule") return "least_latency";
  if (!text.empty() && !text.starts_with("com.netflix.loadbalancer."))
    notes.leave_out(rule.at, fmt::format("the rule {}, which is Java code; endpoints take turns", name));
  return only_if(!text.empty(), "round_robin");
}

Yaml bulkhead_of(const SpringBoot& boot, const std::string& service, Notes& notes) {
  const HystrixCommand command(boot, service);
  const Value& strategy = boot["zuul.ribbon-isolation-strategy"];
  if (!command.is_isolated_by_threads(iequals(strategy.fixed(), "thread")))
    return command.semaphore(
        Layers{{&boot["zuul.eureka"].member(service), &boot["zuul"]}}["semaphore.max-semaphores"].integer(
            100));
  const Value& pools = boot["zuul.thread-pool"];
  const bool has_own_pool = pools["use-separate-thread-pools"].flag();
  Yaml bulkhead = hystrix_thread_pool(
      boot, has_own_pool ? pools["thread-pool-key-prefix"].fixed() + service : "RibbonCommand");
  // One thread carries all of a pool's calls.
  if (has_own_pool && !service.empty()) bulkhead.set("threads", 1);
  if (!has_own_pool && service.empty())
    notes.note((strategy ? strategy : boot["hystrix"]).at,
               "all services shared one thread pool; each now has a bulkhead of its size");
  return bulkhead;
}

}  // namespace

Yaml ribbon_settings(const SpringBoot& boot, const std::string& service, Notes& notes) {
  const RibbonTimes times(boot, service);
  const double response = std::min(times.read, times.total);
  return Yaml::map({{"balancer", balancer_of(boot.ribbon_of(service)["NFLoadBalancerRuleClassName"], notes)},
                    {"timeouts", Yaml::map({{"connect", duration_of(std::min(times.connect, response))},
                                            {"response", duration_of(response)}})},
                    {"retries", "off"},
                    {"breaker", HystrixCommand(boot, service).breaker(notes)},
                    {"bulkhead", bulkhead_of(boot, service, notes)}});
}

Yaml ribbon_retries(const SpringBoot& boot, const std::string& service) {
  const RibbonTimes times(boot, service);
  const Layers ribbon = boot.ribbon_of(service);
  Yaml when = std::vector<std::string>{"connect", "reset", "timeout"};
  for (const std::string& status : ribbon["retryableStatusCodes"].fixed_texts())
    when.add(status_named(status, ribbon["retryableStatusCodes"].at));
  return Yaml::map({{"timeouts", Yaml::map({{"attempt", duration_of(std::min(times.read, times.total))},
                                            {"response", duration_of(times.total)}})},
                    {"retries", Yaml::map({{"max", std::min<std::int64_t>(times.attempts - 1, 10)},
                                           {"when", when},
                                           {"non_idempotent",
                                            only_if(ribbon["OkToRetryOnAllOperations"].flag(), true)}})}});
}

Yaml simple_host_settings(const SpringBoot& boot, bool is_secure) {
  const double response = boot["zuul.host.socket-timeout-millis"].real(10e3);
  return Yaml::map(
      {{"tls", only_if(is_secure && !boot["zuul.ssl-hostname-validation-enabled"].flag(true),
                       Yaml::map({{"verify", false}}))},
       {"timeouts",
        Yaml::map(
            {{"connect", duration_of(std::min(response, boot["zuul.host.connect-timeout-millis"].real(2e3)))},
             {"response", duration_of(response)}})},
       {"retries", "off"},
       {"breaker", "off"},
       {"bulkhead", "off"}});
}

}  // namespace tidegate::importers
