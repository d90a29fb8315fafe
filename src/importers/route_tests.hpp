#pragma once

#include "model.hpp"
#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::importers {

/// Gives the model a test for each route, and notes each route that no request reaches. The snapshot is the
/// model's own.
void add_tests(Model& model, const gateway::Snapshot& snapshot);

}  // namespace tidegate::importers
