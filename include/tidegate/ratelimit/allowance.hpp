#pragma once

#include <unordered_map>

#include "tidegate/config/fields.hpp"
#include "tidegate/http/key.hpp"
#include "tidegate/ratelimit/rule.hpp"

namespace tidegate::ratelimit {

/// What limits on rates and on concurrency both say: whom they tell apart, and how much each may have.
struct AllowanceOptions {
  void describe_keys(config::Fields& fields);
  void check_keys(config::Fields& fields) const;
  /// Whether a key's value is something that a client sends.
  bool may_hold_credentials() const;
  /// The first key on which two limits of one name differ, or empty text.
  std::string_view disagreement(const AllowanceOptions& other) const;

  std::int64_t limit = 0;
  http::Key key;
  std::string name;
  /// A value of these two may be `unlimited`.
  config::Named<std::int64_t> overrides;
  config::Named<std::int64_t> plans;
};

/// Finds a key's limit: its override, or else its plan's, or else the default.
class Allowances {
 public:
  explicit Allowances(const AllowanceOptions& options);

  std::int64_t limit_for(Hash128 key, std::string_view plan) const;

 private:
  std::int64_t default_;
  std::unordered_map<std::uint64_t, std::pair<Hash128, std::int64_t>> overrides_;
  TextMap<std::int64_t> plans_;
};

/// The number, or "unlimited".
std::string limit_text(std::int64_t limit);

}  // namespace tidegate::ratelimit
