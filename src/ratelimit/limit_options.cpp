#include "tidegate/ratelimit/limit_options.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::ratelimit {

namespace {

// Each request in the span is one entry, and one script may have to drop them all.
constexpr std::int64_t max_sliding_log = 1'000'000;

struct PeriodFormat {
  static void read(const config::Node& node, config::Reader& reader, Period& period) {
    constexpr std::array<Duration, 4> usual_lengths = {24h, 7 * 24h, 30 * 24h, 365 * 24h};
    const std::string written = reader.text(node);
    const std::string_view text = trim(written);
    const std::string word = lowercase(text);
    for (std::size_t i = 0; i < usual_lengths.size(); ++i) {
      if (word != Calendar::unit_names[i]) continue;
      period = {usual_lengths[i], static_cast<Calendar::Unit>(i)};
      return;
    }
    try {
      config::Span{}.read(node, reader, period.span);
    } catch (const config::Invalid& invalid) {
      throw config::Invalid(fmt::format(
          "{}; write a span such as 1h, or for the calendar day, week, month or year", invalid.what()));
    }
    if (text.ends_with('M'))
      reader.note(
          reader.place(node.at),
          fmt::format("{} counts in minutes; write {} for that, or month for the calendar's", text, word));
  }

  static void schema(JsonWriter& json) {
    json.key("anyOf").array([&] {
      json.object([&] { config::Span::schema(json); });
      json.object([&] { config::Choice{Calendar::unit_names}.schema(json); });
    });
  }
  static void dump(config::Dump& json, const Period& period) { json.value(period.text()); }
};

}  // namespace

std::string Period::text() const {
  return unit ? std::string(Calendar::unit_names[static_cast<std::size_t>(*unit)]) : format_duration(span);
}

void LimitOptions::describe(config::Fields& fields) {
  using namespace config;
  static constexpr std::array<std::string_view, 3> on_error_names = {"local", "allow", "deny"};
  constexpr Integer count{1, max_limit};
  fields.require("limit", limit, count, "How many requests pass in each `per`.");
  fields.require("per", per, PeriodFormat{},
                 "The span that `limit` is for, or the calendar's day, week, month or year.");
  if (!fields.dumping() || per.unit)
    fields.add("timezone", timezone, Text{}, "Whose calendar that is, as in Europe/Berlin.");
  fields.add("algorithm", algorithm, Choice{algorithm_names}, "How requests are counted.");
  fields.add("burst", burst, Optional{Integer{0, max_limit}},
             "How many a bucket holds. By default, `limit`.");
  describe_keys(fields);
  fields.add("cost", cost, count, "How much of the allowance a request uses.");

  fields.add("store", store, Choice{store_names}, "Where usage is kept.");
  fields.add("on_store_error", on_store_error, Choice{on_error_names}, "What happens while Redis is down.");
  fields.add("max_keys", max_keys, Integer{1, 100'000'000}, "How many keys the gateway remembers.");
  fields.add("headers", headers, Boolean{}, "Whether replies tell of the limit.");
  fields.add("dry_run", dry_run, Boolean{}, "Counts and logs, and refuses nothing.");
  if (fields.checking()) find_calendar(fields);
  if (fields.checking()) check(fields);
}

void LimitOptions::find_calendar(config::Fields& fields) {
  if (!per.unit) {
    if (fields.has("timezone")) fields.error("timezone", "needs a per of day, week, month or year");
    return;
  }
  if (fields.has("algorithm") && algorithm != Algorithm::fixed_window)
    return fields.error(
        "algorithm",
        fmt::format("per: {} is a fixed_window; for another algorithm, give a span such as 30d", per.text()));
  algorithm = Algorithm::fixed_window;
  timezone = std::string(trim(timezone));
  try {
    calendar_ = &Calendar::of(*per.unit, fields.is_assumed("timezone") ? "UTC" : timezone);
  } catch (const config::Invalid& invalid) {
    fields.error("timezone", invalid.what());
  }
}

void LimitOptions::check(config::Fields& fields) const {
  const bool leaky = algorithm == Algorithm::leaky_bucket;
  if (burst && !rule().is_bucket()) fields.error("burst", "only token_bucket and leaky_bucket have one");
  if (store == Store::redis_sync && (leaky || algorithm == Algorithm::sliding_log))
    fields.error("store", "redis_sync takes token_bucket, fixed_window or sliding_window; use redis");
  if (store == Store::local && on_store_error != OnStoreError::local)
    fields.error("on_store_error", "needs a Redis store");

  const auto check_rule = [&](std::string_view at_key, const Rule& checked) {
    // A leaky bucket without a queue still passes requests that come slowly enough.
    if (cost > checked.capacity() && !(leaky && checked.burst == 0))
      fields.error(at_key, fmt::format("no request could ever pass: its cost is {}, and the {} is {}", cost,
                                       checked.is_bucket() ? "burst" : "limit", checked.capacity()));
    if (algorithm == Algorithm::sliding_log && checked.limit > max_sliding_log)
      fields.error(at_key, fmt::format("sliding_log takes a limit of at most {}; use sliding_window",
                                       max_sliding_log));
  };
  check_rule(fields.has("cost") ? "cost" : burst ? "burst" : "limit", rule());
  for (const auto& [at_key, limits] : {std::pair("overrides", &overrides), {"plans", &plans}}) {
    for (const auto& [value, own_limit] : *limits) {
      if (fields.checking() && own_limit != unlimited) check_rule(at_key, rule().scaled_to(own_limit));
    }
  }
  check_keys(fields);
}

std::string_view LimitOptions::disagreement(const LimitOptions& other) const {
  if (const std::string_view differs = AllowanceOptions::disagreement(other); !differs.empty())
    return differs;
  if (per != other.per) return "per";
  if (timezone != other.timezone) return "timezone";
  if (algorithm != other.algorithm) return "algorithm";
  if (rule().burst != other.rule().burst) return "burst";

  if (store != other.store) return "store";
  if (on_store_error != other.on_store_error) return "on_store_error";
  if (max_keys != other.max_keys) return "max_keys";
  return dry_run != other.dry_run ? "dry_run" : "";
}

}  // namespace tidegate::ratelimit
