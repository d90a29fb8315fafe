#include "tidegate/ratelimit/limit_headers.hpp"

#include <charconv>
#include <cmath>

namespace tidegate::ratelimit {

namespace {

/// Puts a header's value together in the headers' own text.
class Value {
 public:
  static constexpr std::size_t max_digits = 20;

  Value(Arena& arena, std::size_t room) : start_(arena.allocate(room)) {}

  [[gnu::always_inline]] Value& operator<<(std::string_view text) {
    next_ = std::copy(text.begin(), text.end(), next_);
    return *this;
  }
  Value& operator<<(std::int64_t number) {
    next_ = std::to_chars(next_, next_ + max_digits, number).ptr;
    return *this;
  }
  std::string_view text() const { return {start_, next_}; }

 private:
  char* start_;
  char* next_ = start_;
};

/// The draft's window is in whole seconds, so the quota of any other span is scaled.
std::int64_t quota_for(const Rule& rule, std::int64_t window) {
  if (rule.calendar != nullptr || window * 1'000'000 == rule.per) return rule.limit;
  return std::llround(static_cast<double>(rule.limit) * static_cast<double>(window) * 1e6 /
                      static_cast<double>(rule.per));
}

}  // namespace

void add_limit_headers(http::Headers& headers, std::span<const Limit::Charge* const> charges) {
  std::size_t room = 0;
  for (const Limit::Charge* charge : charges)
    room += charge->limit->quoted_name.size() + 2 * Value::max_digits + 8;
  Value policies(headers.text, room);
  Value states(headers.text, room);
  const Limit::Charge* tightest = charges.front();
  for (const Limit::Charge* charge : charges) {
    if (charge != charges.front()) {
      policies << ", ";
      states << ", ";
    }
    const Micros start = charge->decision.at;
    const std::int64_t window = seconds_rounded_up(charge->rule.window_end(start) - start);
    policies << charge->limit->quoted_name << ";q=" << quota_for(charge->rule, window) << ";w=" << window;
    states << charge->limit->quoted_name << ";r=" << charge->decision.remaining
           << ";t=" << seconds_rounded_up(charge->decision.reset);
    if (!charge->decision.allowed || charge->decision.remaining < tightest->decision.remaining)
      tightest = charge;
  }
  const bool upstream_has_own = std::ranges::any_of(
      headers, [](const http::Header& header) { return istarts_with(header.name, "X-RateLimit-"); });
  headers.add_borrowed(http::Field::other, "RateLimit-Policy", policies.text());
  headers.add_borrowed(http::Field::other, "RateLimit", states.text());
  // A client that trusted a looser figure would run into the upstream's own limit.
  if (upstream_has_own &&
      parse_number<std::int64_t>(headers.find("X-RateLimit-Remaining").value_or("")).value_or(INT64_MAX) <
          tightest->decision.remaining)
    return;
  const auto set = [&](std::string_view name, std::int64_t number) {
    if (upstream_has_own) headers.remove(name);
    headers.add_borrowed(http::Field::other, name, (Value(headers.text, Value::max_digits) << number).text());
  };
  set("X-RateLimit-Limit", tightest->rule.limit);
  set("X-RateLimit-Remaining", tightest->decision.remaining);
  set("X-RateLimit-Reset", seconds_rounded_up(tightest->decision.reset));
}

}  // namespace tidegate::ratelimit
