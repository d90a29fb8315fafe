#pragma once

#include "model.hpp"
#include "tidegate/routing/router.hpp"

namespace tidegate::importers {

/// Gives routes the least priorities with which each request goes where their ranks say. Most need none. The
/// router is that of the model's routes.
void assign_priorities(std::vector<Route>& routes, const routing::Router& router);

}  // namespace tidegate::importers
