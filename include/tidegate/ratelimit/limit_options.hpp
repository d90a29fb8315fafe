#pragma once

#include "tidegate/config/fields.hpp"
#include "tidegate/http/key.hpp"
#include "tidegate/ratelimit/rule.hpp"

namespace tidegate::ratelimit {

struct LimitOptions {
  enum class Store { local, redis, redis_sync };
  enum class OnStoreError { local, allow, deny };
  static constexpr std::array<std::string_view, 3> store_names = {"local", "redis", "redis_sync"};

  void describe(config::Fields& fields);
  Rule rule() const { return {algorithm, to_micros(per), limit, burst.value_or(limit)}; }
  /// The first key on which two limits of one name differ, or empty text.
  std::string_view disagreement(const LimitOptions& other) const;

  std::int64_t limit = 0;
  Duration per{};
  Algorithm algorithm = Algorithm::token_bucket;
  std::optional<std::int64_t> burst;
  http::Key key;
  std::int64_t cost = 1;
  std::string name;
  config::Named<std::int64_t> overrides;
  Store store = Store::local;
  OnStoreError on_store_error = OnStoreError::local;
  std::size_t max_keys = 1'000'000;
  bool headers = true;
  bool dry_run = false;

 private:
  void check(config::Fields& fields) const;
};

}  // namespace tidegate::ratelimit
