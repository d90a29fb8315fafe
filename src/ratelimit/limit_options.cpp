#include "tidegate/ratelimit/limit_options.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::ratelimit {

using From = http::Attribute::Kind;

namespace {

// Each request in the span is one entry, and one script may have to drop them all.
constexpr std::int64_t max_sliding_log = 1'000'000;

/// Key values that a client sends may be credentials, so the admin pages number them instead.
struct OverridesFormat : config::Map<config::Text, config::Integer> {
  void dump(config::Dump& json, const config::Named<std::int64_t>& overrides) const {
    if (!secret || !json.hides_secrets()) return Map::dump(json, overrides);
    json.object([&] {
      for (std::size_t i = 0; i < overrides.size(); ++i)
        json.member(fmt::format("<hidden {}>", i + 1), overrides[i].second);
    });
  }

  bool secret;
};

}  // namespace

void LimitOptions::describe(config::Fields& fields) {
  using namespace config;
  static constexpr std::array<std::string_view, 3> on_error_names = {"local", "allow", "deny"};
  constexpr Integer count{1, max_limit};
  fields.require("limit", limit, count, "How many requests pass in each `per`.");
  fields.require("per", per, Span{}, "The span that `limit` is for.");
  fields.add("algorithm", algorithm, Choice{algorithm_names}, "How requests are counted.");
  fields.add("burst", burst, Optional{Integer{0, max_limit}},
             "How many a bucket holds. By default, `limit`.");
  fields.add("key", key.parts, http::Key::format(),
             "What clients are told apart by, or `all` for one allowance.");
  fields.add("cost", cost, count, "How much of the allowance a request uses.");
  fields.add("name", name, Checked(checked_name),
             "Limits of one name share the allowance. By default, the route's name.");
  fields.add("overrides", overrides,
             OverridesFormat{{Text{}, count},
                             key.uses(From::header) || key.uses(From::cookie) || key.uses(From::query)},
             "Key values that have a limit of their own.");
  fields.add("store", store, Choice{store_names}, "Where usage is kept.");
  fields.add("on_store_error", on_store_error, Choice{on_error_names}, "What happens while Redis is down.");
  fields.add("max_keys", max_keys, Integer{1, 100'000'000}, "How many keys the gateway remembers.");
  fields.add("headers", headers, Boolean{}, "Whether replies tell of the limit.");
  fields.add("dry_run", dry_run, Boolean{}, "Counts and logs, and refuses nothing.");
  if (fields.checking()) check(fields);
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
  if (key.text() == "all" && !overrides.empty()) fields.error("overrides", "needs a key other than all");
  for (const auto& [value, own_limit] : overrides) {
    if (fields.checking()) check_rule("overrides", rule().scaled_to(own_limit));
    try {
      key.hash_of_value(value, http::Key::Ipv6::network);
    } catch (const config::Invalid& invalid) {
      fields.error("overrides", invalid.what());
    }
  }
}

std::string_view LimitOptions::disagreement(const LimitOptions& other) const {
  if (limit != other.limit) return "limit";
  if (per != other.per) return "per";
  if (algorithm != other.algorithm) return "algorithm";
  if (rule().burst != other.rule().burst) return "burst";
  if (key.parts != other.key.parts) return "key";
  if (!std::ranges::is_permutation(overrides, other.overrides)) return "overrides";
  if (store != other.store) return "store";
  if (on_store_error != other.on_store_error) return "on_store_error";
  if (max_keys != other.max_keys) return "max_keys";
  return dry_run != other.dry_run ? "dry_run" : "";
}

}  // namespace tidegate::ratelimit
