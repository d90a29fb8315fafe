#pragma once

#include <string>

#include "kong_entities.hpp"

namespace tidegate::importers {

/// A service of Kong's, as its routes need it.
struct KongService {
  /// Adds its upstream to the model. Throws Unsupported if it has no address.
  static KongService add(const Value& service, const KongEntities& entities, Model& model);
  /// The timeouts and retries of a service that sets none.
  static Yaml default_settings();

  std::string upstream;
  /// For `rewrite.host`.
  std::string host;
  /// It goes in front of each request's.
  std::string path;
  bool is_grpc = false;
};

}  // namespace tidegate::importers
