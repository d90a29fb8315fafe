#pragma once

#include "tidegate/config/fields.hpp"
#include "tidegate/http/key.hpp"
#include "tidegate/ratelimit/allowance.hpp"
#include "tidegate/ratelimit/rule.hpp"

namespace tidegate::ratelimit {

/// A span of time, or a unit of the calendar.
struct Period {
  std::string text() const;
  bool operator==(const Period&) const = default;

  /// For a unit, its usual length.
  Duration span{};
  std::optional<Calendar::Unit> unit;
};

struct LimitOptions : AllowanceOptions {
  enum class Store { local, redis, redis_sync };
  enum class OnStoreError { local, allow, deny };
  static constexpr std::array<std::string_view, 3> store_names = {"local", "redis", "redis_sync"};

  void describe(config::Fields& fields);
  Rule rule() const { return {algorithm, to_micros(per.span), limit, burst.value_or(limit), calendar_}; }
  /// The first key on which two limits of one name differ, or empty text.
  std::string_view disagreement(const LimitOptions& other) const;

  Period per;
  std::string timezone = "UTC";
  Algorithm algorithm = Algorithm::token_bucket;
  std::optional<std::int64_t> burst;

  std::int64_t cost = 1;

  Store store = Store::local;
  OnStoreError on_store_error = OnStoreError::local;
  std::size_t max_keys = 1'000'000;
  bool headers = true;
  bool dry_run = false;

 private:
  void check(config::Fields& fields) const;
  void find_calendar(config::Fields& fields);

  const Calendar* calendar_ = nullptr;
};

}  // namespace tidegate::ratelimit
