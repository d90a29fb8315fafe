#pragma once

#include "tidegate/gateway/reload_result.hpp"
#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::gateway {

/// Fills in what a reload adds, changes, removes and resets.
void list_changes(const Snapshot& before, const Snapshot& after, ReloadResult& result);

/// What both configs have, and starts afresh under the second.
std::vector<std::string> reset_state(const Snapshot& before, const Snapshot& after);

/// The changes as one line for the log.
std::string summary(const ReloadResult& result);

}  // namespace tidegate::gateway
