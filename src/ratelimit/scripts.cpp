#include "tidegate/ratelimit/scripts.hpp"

#include <fmt/format.h>

namespace tidegate::embedded {
extern const std::string_view clock_lua, rule_lua, usage_lua, take_lua, sliding_log_lua, settle_lua;
}  // namespace tidegate::embedded

namespace tidegate::ratelimit::scripts {

std::string_view redis_clock() {
  return embedded::clock_lua;
}

std::string decide(Algorithm algorithm, std::string_view clock) {
  if (algorithm == Algorithm::sliding_log)
    return fmt::format("{}{}{}", clock, embedded::rule_lua, embedded::sliding_log_lua);
  return fmt::format("{}{}{}{}", clock, embedded::rule_lua, embedded::usage_lua, embedded::take_lua);
}

Numbers take_arguments(const Rule& rule, std::int64_t cost) {
  return {static_cast<std::int64_t>(rule.algorithm), rule.per, rule.limit, rule.burst, cost};
}

Numbers refund_arguments(const Rule& rule, std::int64_t cost, Micros charged_at) {
  Numbers arguments = take_arguments(rule, cost);
  arguments.push_back(charged_at);
  return arguments;
}

Decision decision_of(const Numbers& reply) {
  return {reply.at(0) != 0, reply.at(1), reply.at(2), reply.at(3), reply.at(4)};
}

std::string settle(std::string_view clock) {
  return fmt::format("{}{}{}{}", clock, embedded::rule_lua, embedded::usage_lua, embedded::settle_lua);
}

Numbers settle_arguments(const Rule& rule, const Lease::Report& report, std::int64_t gateway, Micros term) {
  Numbers arguments = take_arguments(rule, report.spent.used);
  arguments.insert(arguments.end(), {report.spent.part, report.spent.at, report.demand, gateway, term});
  return arguments;
}

Lease::Grant grant_of(const Numbers& reply) {
  return {{reply.at(0), reply.at(1), reply.at(2)}, reply.at(3), reply.at(4), reply.at(5)};
}

}  // namespace tidegate::ratelimit::scripts
