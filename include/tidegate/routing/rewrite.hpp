#pragma once

#include <optional>
#include <string>

#include "tidegate/routing/match.hpp"
#include "tidegate/routing/query_change.hpp"
#include "tidegate/routing/replacement.hpp"

namespace tidegate::routing {

/// What follows the prefix in a path that is as the client spelled it.
std::string_view after_prefix(std::string_view path, std::string_view prefix);

/// A new path for a request, made from the one that a route matched.
struct PathChange {
  void describe(config::Fields& fields);

  /// What is wrong with using it under that match, or empty text.
  std::string conflict_with(const Match& match) const;

  bool empty() const { return prefix.empty() && path.empty() && !strip && replacements.empty(); }
  /// The request's target after the change. Nothing if it would have a dot segment, or be no path.
  std::optional<std::string_view> apply(const Match& match, const http::Exchange& exchange) const;

  std::string prefix;
  std::string path;
  // Only a rewrite has these.
  /// Its groups may stand in `path`.
  std::optional<Pattern> pattern;
  /// What `prefix` replaces, if not what the route matched.
  std::optional<Pattern> strip;
  std::vector<Replacement> replacements;

 private:
  /// The path after `prefix`, `strip` or `path`.
  std::string base_path(const Match& match, const http::Exchange& exchange) const;
};

struct Rewrite {
  /// As `host`: each endpoint gets its own name.
  static constexpr std::string_view endpoint_host = "{endpoint}";

  void describe(config::Fields& fields);

  /// Returns false if the request cannot be rewritten.
  bool apply(const Match& match, std::string_view route, http::Exchange& exchange) const;

  PathChange change;
  std::optional<QueryChange> query;
  std::string host;
  bool reverse = false;
};

struct Redirect {
  enum class Scheme { http, https };

  void describe(config::Fields& fields);
  void reply(const Match& match, http::Exchange& exchange) const;

  int status = 308;
  std::optional<Scheme> scheme;
  std::string host;
  std::optional<int> port;
  PathChange change;
};

/// A reply that the config spells out.
struct FixedReply {
  void describe(config::Fields& fields);
  void reply(http::Exchange& exchange) const;

  int status = 200;
  config::Named<std::string> headers;
  std::string body;
};

}  // namespace tidegate::routing
