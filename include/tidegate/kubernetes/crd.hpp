#pragma once

#include <string>

namespace tidegate::kubernetes {

/// The CustomResourceDefinition of TrafficPolicy, as JSON.
std::string traffic_policy_crd();

}  // namespace tidegate::kubernetes
