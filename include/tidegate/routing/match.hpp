#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tidegate/config/fields.hpp"
#include "tidegate/routing/path_pattern.hpp"

namespace tidegate::routing {

/// What a header, a cookie or a query parameter must be.
struct ValueCondition {
  void describe(config::Fields& fields);
  bool holds(std::optional<std::string_view> value) const;

  std::optional<std::string> exact;
  std::optional<Pattern> regex;
  std::optional<bool> present;
};

/// Which requests a route takes.
struct Match {
  void describe(config::Fields& fields);

  /// At least one.
  std::vector<PathPattern> path_patterns() const;
  /// For a path that fits: the pattern by which it does, or the best of several.
  PathPattern best_fit(std::string_view path) const;

  /// Of all its paths.
  std::vector<std::string> parameter_names() const;
  bool always_has_parameter(std::string_view name) const;
  /// Adds the parameters of a path that fits.
  void capture(std::string_view matched_path, http::Pairs& params) const;

  /// Beside the listener, the host and the path.
  bool has_conditions() const;
  /// For precedence, in which a cookie and the list of clients each count as a header.
  std::size_t header_condition_count() const {
    return headers.size() + cookies.size() + (clients.empty() ? 0 : 1);
  }

  /// The first of those conditions that the request fails.
  struct Unmet {
    std::string_view kind;
    std::string_view name;
  };
  /// May decide a condition on the named header in place of the request.
  using HeaderOverride = std::function<std::optional<bool>(std::string_view, const ValueCondition&)>;
  std::optional<Unmet> first_unmet(const http::Request& request, const net::Ip& client,
                                   std::string_view method,
                                   const HeaderOverride* header_override = nullptr) const;

  std::vector<std::string> hosts;
  /// Without a final slash, but for the root.
  std::vector<std::string> prefixes;
  std::vector<std::string> starts;
  std::vector<std::string> paths;
  std::optional<Pattern> regex;
  std::vector<std::string> methods;
  config::Named<ValueCondition> headers;
  config::Named<ValueCondition> cookies;
  std::vector<net::Cidr> clients;
  config::Named<ValueCondition> query;
  std::vector<std::string> listeners;

  // Only where secrets may be missing.
  std::string assumed_expressions;
  bool has_assumed_hosts = false;
  bool has_assumed_path = false;
};

/// For config values. They throw config::Invalid.
std::string checked_path(std::string_view text);
std::string checked_prefix(std::string_view text);
std::string checked_host(std::string_view text);

/// A path, part of which may be a secret from ${...}, as a webhook's is.
struct PathFormat : config::Checked {
  using Checked::Checked;
  void read(const config::Node& node, config::Reader& reader, std::string& path) const;
};

/// Notes a segment that is a parameter or a wildcard in other routers, such as :id.
void note_foreign_parameter(const config::Fields& fields, std::string_view key, std::string_view path);

}  // namespace tidegate::routing
