#pragma once

#include <string>
#include <vector>

#include "path_edits.hpp"
#include "spring_boot.hpp"
#include "spring_call.hpp"

namespace tidegate::importers {

/// What a route's predicates ask.
struct SpringPredicates {
  /// One that has no counterpart is left out, and closes the route.
  void add(const SpringCall& predicate, Model& model, Notes& notes);

  /// Of which a path must fit one. None stands for any path.
  std::vector<std::string> patterns;
  bool takes_final_slash = true;
  /// The other keys of a match.
  Yaml conditions;
  std::string weight_group;
  std::int64_t weight = 0;
  /// Its time is over.
  bool has_expired = false;
};

/// What a route's filters make of it, for one of its patterns.
struct SpringEffects {
  /// One that has no counterpart closes the route.
  void add(const SpringCall& filter);

  SpringBoot& boot;
  /// The settings under the gateway's prefixes.
  const Layers& gateway;
  Model& model;
  std::string route;
  const PathCondition& pattern;
  PathEdits path;

  FilterList filters = {};
  Notes notes = {};
  /// `respond` or `redirect`, once a filter answers.
  Yaml reply = {};
  /// Such as `retries`.
  Yaml call_settings = {};
  bool preserves_host = false;
  /// What a header filter has made of the client's Host.
  std::string preserved_host = {};
  std::string host = {};
  bool is_prefixed = false;
  /// Of SetStatus, or 0.
  int status = 0;
  /// In milliseconds, or 0.
  double cache_ttl = 0;
};

// Each of these returns false if the filter is not one of its own. They throw Unsupported.
bool add_spring_header_filter(SpringEffects& effects, const SpringCall& filter);
bool add_spring_resilience_filter(SpringEffects& effects, const SpringCall& filter);

/// The text with each {name} as the route's parameter. Throws Unsupported for any other name.
std::string with_parameters(const std::string& text, const SpringEffects& effects, Origin at);
/// Java's replacement text, with its groups as {1} and {name}.
std::string with_java_groups(const std::string& replacement, const std::string& regex, Origin at);

}  // namespace tidegate::importers
