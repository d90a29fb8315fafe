#include "tidegate/ratelimit/scripts.hpp"

#include <atomic>

#include <fmt/format.h>

namespace tidegate::embedded {
extern const std::string_view clock_lua, rule_lua, receipt_lua, usage_lua, sliding_log_lua, decide_lua,
    settle_lua, book_lua, read_lua;
}  // namespace tidegate::embedded

namespace tidegate::ratelimit::scripts {

namespace {

std::string assemble(std::string_view clock, Algorithm algorithm, std::string_view body) {
  return fmt::format("{}{}{}{}{}", clock, embedded::rule_lua, embedded::receipt_lua,
                     algorithm == Algorithm::sliding_log ? embedded::sliding_log_lua : embedded::usage_lua,
                     body);
}

/// As rule.lua reads them, and then the script's own.
Numbers arguments(const Rule& rule, const Call& call, std::int64_t cost,
                  std::initializer_list<std::int64_t> own) {
  Numbers all;
  all.reserve(12 + own.size());
  all.insert(all.end(), {static_cast<std::int64_t>(rule.algorithm), rule.calendar != nullptr ? 0 : rule.per,
                         rule.limit, rule.burst});
  if (rule.calendar != nullptr) {
    const std::array<Micros, 5> starts = rule.calendar->starts_around(call.now);
    all.insert(all.end(), starts.begin(), starts.end());
  }
  all.insert(all.end(), {call.gateway, call.epoch, cost});
  all.insert(all.end(), own);
  return all;
}

}  // namespace

std::int64_t next_epoch() {
  static std::atomic<std::int64_t> last = 0;
  return ++last;
}

std::string_view redis_clock() {
  return embedded::clock_lua;
}

std::string decide(Algorithm algorithm, std::string_view clock) {
  return assemble(clock, algorithm, embedded::decide_lua);
}

Numbers take_arguments(const Rule& rule, std::int64_t cost, const Call& call) {
  return arguments(rule, call, cost, {});
}

Numbers refund_arguments(const Rule& rule, std::int64_t cost, Micros charged_at, const Call& call) {
  return arguments(rule, call, cost, {charged_at});
}

Decision decision_of(const Numbers& reply) {
  return {reply.at(0) != 0, reply.at(1), reply.at(2), reply.at(3), reply.at(4)};
}

std::string settle(std::string_view clock) {
  return assemble(clock, Algorithm::token_bucket, embedded::settle_lua);
}

Numbers settle_arguments(const Rule& rule, const Lease::Report& report, const Call& call, Micros term) {
  return arguments(rule, call, report.spent.used,
                   {report.spent.part, report.spent.at, report.demand, term, report.gateways});
}

Lease::Grant grant_of(const Numbers& reply) {
  return {{reply.at(0), reply.at(1), reply.at(2)}, reply.at(3), reply.at(4), reply.at(5)};
}

std::string book(Algorithm algorithm, std::string_view clock) {
  return assemble(clock, algorithm, embedded::book_lua);
}

Numbers book_arguments(const Rule& rule, const Booking& booking, const Call& call) {
  return arguments(rule, call, booking.admitted.used,
                   {booking.admitted.part, booking.admitted.at, booking.doubted_epoch, booking.confirmed});
}

std::string read(Algorithm algorithm, std::string_view clock) {
  return assemble(clock, algorithm, embedded::read_lua);
}

Numbers read_arguments(const Rule& rule, bool resets, const Call& call) {
  return arguments(rule, call, 0, {resets ? 1 : 0});
}

Reading reading_of(const Numbers& reply) {
  return {reply.at(0), reply.at(1), reply.at(2)};
}

}  // namespace tidegate::ratelimit::scripts
