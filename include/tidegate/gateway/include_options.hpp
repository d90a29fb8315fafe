#pragma once

#include "tidegate/config/fields.hpp"

namespace tidegate::gateway {

/// An entry of `include`.
struct IncludeOptions {
  void describe(config::Fields& fields);

  bool has_fence() const { return !hosts.empty() || !prefixes.empty(); }
  bool allows_skipping() const { return may_skip.value_or(!has_fence()); }

  std::vector<std::string> files;
  std::vector<std::string> hosts;
  std::vector<std::string> prefixes;
  std::optional<bool> may_skip;
  /// A variable of its fence is missing, and may be.
  bool is_assumed = false;
  config::Place place;
  /// Empty if the entry is faulty.
  std::vector<std::shared_ptr<const config::ConfigSource>> sources;
};

}  // namespace tidegate::gateway
