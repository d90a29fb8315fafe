#pragma once

#include "tidegate/review/settings_diff.hpp"

namespace tidegate::review {

/// The member that holds a route's filters, by type and in their order. Its other options are under "listed".
inline constexpr std::string_view filters_key = "filters";

/// One part of a config as JSON, with its secrets and without.
struct PartJson {
  std::string exact;
  std::string shown;
};

std::vector<SettingsDiff::Change> changes_between(const PartJson& before, const PartJson& after);

}  // namespace tidegate::review
