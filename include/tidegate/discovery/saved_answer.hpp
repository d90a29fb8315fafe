#pragma once

#include <memory>

#include "tidegate/discovery/source.hpp"

namespace tidegate::discovery {

/// What the state file holds of one source.
struct SavedAnswer {
  /// One of these is set, once there has been an answer. The endpoints' names are resolved.
  std::shared_ptr<const Instances> endpoints;
  std::shared_ptr<const ServiceNames> services;
};

}  // namespace tidegate::discovery
