#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kong_entities.hpp"

namespace tidegate::importers {

/// One way in which a route of Kong's matches. Kong ranks each of a route's paths by itself.
struct KongMatch {
  /// As a regex for the whole path.
  std::string whole_regex() const;
  /// With its path.
  Yaml as_match() const;

  /// Without its "~". Empty for any path.
  std::string path = {};
  bool is_regex = false;
  /// All but the path.
  Yaml conditions = {};
  std::vector<std::int64_t> rank = {};
  Notes notes = {};
};

std::vector<KongMatch> kong_matches_of(const Value& route, const KongEntities& entities, Model& model);
/// For a route with an `expression`: one for each alternative.
std::vector<KongMatch> kong_matches_of_expression(const Value& expression, KongMatch common, Model& model);

/// For a condition on a value: a regex that may match anywhere in it, as one for all of it.
std::string unanchored(std::string_view regex);

}  // namespace tidegate::importers
