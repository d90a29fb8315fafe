#pragma once

#include <string>
#include <vector>

#include "kong_consumers.hpp"
#include "kong_entities.hpp"

namespace tidegate::importers {

/// What the plugins on one route of Kong's make of it.
struct KongEffects {
  /// Takes the instance that applies to every caller, which then counts as carried over. It may be null.
  const KongPlugin* take(std::string_view name);
  /// After that, those that replace it for one consumer or group.
  std::vector<const KongPlugin*> take_for_callers(std::string_view name);

  const KongEntities& entities;
  const KongConsumers& consumers;
  Model& model;
  const Value& route;
  /// Those that are left, the most specific first.
  std::vector<const KongPlugin*> plugins;

  FilterList filters = {};
  Notes notes = {};
  /// Whether an auth filter says who calls.
  bool knows_caller = false;

  /// Takes the place of the service.
  Yaml action = {};
  // These take the place of what the route would send.
  std::string host = {};
  std::string path = {};
};

KongEffects apply_kong_plugins(const Value& route, const KongEntities& entities,
                               const KongConsumers& consumers, Model& model);
/// For the plugins that concern the gateway as a whole, such as prometheus.
void add_kong_observers(const KongEntities& entities, Model& model);

// Each of these carries over a few plugins. They throw Unsupported.
void add_kong_authentication(KongEffects& effects);
void add_kong_acl(KongEffects& effects);
void add_kong_rate_limits(KongEffects& effects, std::string_view name);
void add_kong_request_transformer(KongEffects& effects, const KongPlugin& plugin);
void add_kong_response_transformer(KongEffects& effects, const KongPlugin& plugin);
/// Whether it only logs, counts or traces.
bool is_kong_observer(std::string_view plugin);

}  // namespace tidegate::importers
