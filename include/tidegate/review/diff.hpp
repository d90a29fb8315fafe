#pragma once

#include "tidegate/review/settings_diff.hpp"
#include "tidegate/review/traffic_diff.hpp"

namespace tidegate::review {

/// What a reload from one config to another would do.
struct Diff {
  Diff(const gateway::Snapshot& before, const gateway::Snapshot& after);

  bool empty() const { return settings.empty() && !traffic.may_move(); }
  /// For a reviewer, with what matters most first.
  std::string text() const;
  void write_members(JsonWriter& json) const;

  SettingsDiff settings;
  TrafficDiff traffic;
  /// Each is a kind and a name, such as "limit plan".
  std::vector<std::string> reset;
  /// The same, for state whose owner is gone.
  std::vector<std::string> dropped;
  std::vector<std::string> needs_restart;
};

}  // namespace tidegate::review
