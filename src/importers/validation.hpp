#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>

#include "model.hpp"
#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::importers {

/// Loads the config as the gateway would. Whatever that refuses is taken out of the model and noted, and a
/// route that depended on it is closed. So the readers need not know every bound of every key.
std::shared_ptr<const gateway::Snapshot> load_repairing(Model& model, std::span<const File> files);

/// The variables that stand-ins took the place of.
std::set<std::string> variables_of(const gateway::Snapshot& snapshot);

}  // namespace tidegate::importers
