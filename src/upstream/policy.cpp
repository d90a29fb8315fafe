#include "tidegate/upstream/policy.hpp"

#include <array>

#include <fmt/format.h>

namespace tidegate::upstream {

using namespace config;

void Timeouts::describe(Fields& fields) {
  fields.add("connect", connect, Optional{Span{}}, "For making a connection, with its TLS handshake.");
  fields.add("response", response, Optional{Span{}},
             "For the response head, over queueing and all attempts.");
  fields.add("attempt", attempt, Optional{Or{"off", Span{}}}, "For the response head of each attempt.");
  fields.add("idle", idle, Optional{Span{}}, "The longest silence inside an exchange. By default 60s.");
  fields.add("total", total, Optional{Or{"off", Span{}}},
             "For the whole call, from its start to the end of the reply's body.");
}

void RetryOn::Format::read(const Node& node, Reader& reader, RetryOn& when) {
  static constexpr std::array<std::string_view, 3> kinds = {"connect", "reset", "timeout"};
  std::vector<std::string> words;
  List{Text{}}.read(node, reader, words);
  const std::array<bool*, 3> flags = {&when.connect, &when.reset, &when.timeout};
  for (const std::string& text : words) {
    const std::string_view word = trim(text);
    if (word.empty() || !is_digit(word[0])) {
      *flags[Choice{kinds}.index_of(word)] = true;
    } else {
      when.statuses.add(word);
    }
  }
}

void RetryOn::Format::schema(JsonWriter& json) {
  List{Text{}}.schema(json);
}

void RetryOn::Format::dump(Dump& json, const RetryOn& when) {
  json.array([&] {
    if (when.connect) json.value("connect");
    if (when.reset) json.value("reset");
    if (when.timeout) json.value("timeout");
    when.statuses.dump_items(json);
  });
}

void Backoff::describe(Fields& fields) {
  fields.add("base", base, Optional{Span{}}, "The longest first wait. It doubles with each further one.");
  fields.add("max", max, Optional{Span{}},
             "The longest wait. A longer Retry-After ends the retries at that endpoint.");
  if (fields.checking() && base && max && *base > *max) fields.error("max", "is shorter than base");
}

Backoff Backoff::under(const Backoff& top) const {
  const Duration longest = top.max.value_or(std::max(max.value(), top.base.value_or(0s)));
  return {std::min(top.base.value_or(base.value()), longest), longest};
}

Duration Backoff::draw(int waits, Random& random) const {
  Duration longest = base.value();
  for (; waits > 0; --waits) longest = std::min(2 * longest, max.value());
  return Duration(random.below(longest.count()));
}

void Hedge::Format::read(const Node& node, Reader& reader, Hedge& hedge) {
  if (is_word(node, reader, "p95")) return;
  try {
    Span{}.read(node, reader, hedge.delay.emplace());
  } catch (const Invalid& invalid) {
    throw Invalid(fmt::format("takes off, p95 or a duration: {}", invalid.what()));
  }
}

void Hedge::Format::schema(JsonWriter& json) {
  Or{"p95", Span{}}.schema(json);
}

void Hedge::Format::dump(Dump& json, const Hedge& hedge) {
  Or{"p95", Span{}}.dump(json, hedge.delay);
}

void Retries::describe(Fields& fields) {
  fields.add("max", max, Optional{Integer{0, 10}}, "The most attempts after the first.");
  fields.add("when", when, Optional{RetryOn::Format{}}, "Any of connect, reset, timeout and status codes.");
  fields.add(
      "budget_percent", budget_percent, Optional{Real{0, 1000}},
      "Caps the retries of requests that were sent at this share of recent requests, plus 10 a second.");
  fields.add("max_body", max_body, Optional{Size{0, 64 * 1024 * 1024}},
             "The largest body that is kept for sending again.");
  fields.add("non_idempotent", non_idempotent, Optional{Boolean{}}, "Lets a POST or PATCH be sent twice.");
  fields.add("backoff", backoff, Optional{Or{"off", Object<Backoff>{}}},
             "A random wait before a retry at an endpoint that the request has tried.");
  fields.add(
      "hedge", hedge, Optional{Or{"off", Hedge::Format{}}},
      "A duration, or p95: when a second attempt goes to another endpoint, if the first has no head yet.");
}

void Overrides::describe(Fields& fields) {
  fields.add("timeouts", timeouts, Optional{Object<Timeouts>{}}, "Overrides the upstream's, key by key.");
  fields.add("retries", retries, Optional{Or{"off", Object<Retries>{}}},
             "Overrides the upstream's, key by key.");
}

Policy::Policy(const Timeouts& timeouts, const std::optional<Retries>& retries, const Overrides& overrides) {
  const Timeouts own = overrides.timeouts.value_or(Timeouts{});
  connect = own.connect.value_or(*timeouts.connect);
  response = own.response.value_or(*timeouts.response);
  attempt = own.attempt.value_or(*timeouts.attempt);
  idle = own.idle ? own.idle : timeouts.idle;
  total = own.total.value_or(*timeouts.total);

  const bool enabled = overrides.retries.value_or(retries).has_value();
  const Retries base = retries.value_or(Retries::defaults());
  const Retries top = overrides.retries.value_or(std::nullopt).value_or(Retries{});
  max_retries = enabled ? top.max.value_or(*base.max) : 0;
  retry_on = top.when.value_or(*base.when);
  budget_percent = top.budget_percent.value_or(*base.budget_percent);
  max_body = top.max_body.value_or(*base.max_body);
  non_idempotent = enabled && top.non_idempotent.value_or(*base.non_idempotent);
  if (top.backoff.value_or(*base.backoff))
    backoff = Backoff::defaults()
                  .under(base.backoff->value_or(Backoff{}))
                  .under(top.backoff.value_or(std::nullopt).value_or(Backoff{}));
  if (enabled) hedge = top.hedge.value_or(*base.hedge);
}

std::string Policy::contradiction() const {
  const auto compare = [&](std::string_view key, Duration span, std::string_view relation,
                           std::string_view effect) {
    return fmt::format("{} ({}) is {} than response ({}), so {}", key, format_duration(span), relation,
                       format_duration(response), effect);
  };
  if (attempt && *attempt > response) return compare("attempt", *attempt, "longer", "it never applies");
  if (hedge && hedge->delay >= attempt.value_or(response))
    return fmt::format("retries.hedge is no shorter than {}, so it never applies",
                       attempt ? "attempt" : "response");
  if (connect > response && connect != Timeouts::defaults().connect)
    return compare("connect", connect, "longer", "it never applies");
  if (total && *total < response && response != Timeouts::defaults().response)
    return compare("total", *total, "shorter", "it ends the wait for a response first");
  if (idle && *idle < response && response != Timeouts::defaults().response)
    return compare("idle", *idle, "shorter", "it ends the wait for a response first");
  return {};
}

}  // namespace tidegate::upstream
