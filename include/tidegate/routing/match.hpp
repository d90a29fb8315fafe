#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tidegate/config/fields.hpp"
#include "tidegate/http/exchange.hpp"
namespace re2 {
class RE2;
}

namespace tidegate::routing {

/// An RE2 expression that must match a whole text.
class Pattern {
 public:
  /// Throws config::Invalid.
  static Pattern parse(std::string_view text);
  std::string text() const;

  bool matches(std::string_view subject) const;

  /// A path has its spaces and its characters beyond ASCII escaped, and the pattern may spell them out.
  bool matches_path(std::string_view path) const;
  std::vector<std::string> group_names() const;
  void capture(std::string_view path, http::Pairs& groups) const;

 private:
  struct Unescaped;

  Unescaped unescape(std::string_view path) const;

  std::shared_ptr<const re2::RE2> expression_;
  bool spells_space_ = false;
  bool spells_non_ascii_ = false;
};

/// What a header or a query parameter must be.
struct ValueCondition {
  void describe(config::Fields& fields);
  bool holds(std::optional<std::string_view> value) const;

  std::optional<std::string> exact;
  std::optional<Pattern> regex;
  std::optional<bool> present;
};

/// The name in a segment such as "{id}".
std::optional<std::string_view> parameter_name(std::string_view segment);

/// Which requests a route takes.
struct Match {
  /// In order of precedence.
  enum class PathKind { exact, parameters, regex, prefix };

  void describe(config::Fields& fields);

  PathKind path_kind() const;
  std::vector<std::string> parameter_names() const;

  /// Adds the parameters of a path that fits.
  void capture(std::string_view matched_path, http::Pairs& params) const;

  /// The first condition on method, headers or query that the request fails.
  struct Unmet {
    std::string_view kind;
    std::string_view name;
  };
  /// `waives(name, condition)` may decide a condition on a header in place of the request.
  using HeaderOverride = std::function<std::optional<bool>(std::string_view, const ValueCondition&)>;
  std::optional<Unmet> first_unmet(const http::Request& request, std::string_view method,
                                   const HeaderOverride* header_override = nullptr) const;

  std::vector<std::string> hosts;
  /// Without a final slash, unless it is the root.
  std::optional<std::string> prefix;
  std::string path;
  std::optional<Pattern> regex;
  std::vector<std::string> methods;
  config::Named<ValueCondition> headers;
  config::Named<ValueCondition> query;
  std::vector<std::string> listeners;
};

/// For config values. Throws config::Invalid.
std::string checked_path(std::string_view text);

/// Notes a segment that is a parameter or a wildcard in other routers, such as :id.
void note_foreign_parameter(const config::Fields& fields, std::string_view key, std::string_view path);

}  // namespace tidegate::routing
