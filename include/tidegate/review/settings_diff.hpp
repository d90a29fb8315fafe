#pragma once

#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::review {

/// How the settings in effect differ between two configs. Defaults are applied and filter sets spliced, so it
/// does not matter how, or in which file, a setting is written.
struct SettingsDiff {
  /// A listener, an upstream, a consumer, a route or a top-level block.
  struct Part {
    /// With its kind, as in "route orders".
    std::string name;
    /// As FILE:LINE, or empty.
    std::string place;
    std::string summary;
  };

  struct Change {
    auto operator<=>(const Change&) const = default;  // NOLINT(modernize-use-nullptr)

    /// As in "timeouts.response".
    std::string key;
    /// As JSON, with secrets hidden, so the two may read alike. Empty if it is absent.
    std::string from;
    std::string to;
  };

  /// The changes that just these parts have in common.
  struct Group {
    std::vector<std::string> parts;
    std::vector<Change> changes;
  };

  SettingsDiff(const gateway::Snapshot& before, const gateway::Snapshot& after);
  bool empty() const { return added.empty() && removed.empty() && changed.empty(); }

  std::vector<Part> added;
  std::vector<Part> removed;
  std::vector<Part> changed;
  std::vector<Group> groups;
};

}  // namespace tidegate::review
