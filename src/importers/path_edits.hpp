#pragma once

#include <optional>
#include <string>
#include <vector>

#include "patterns.hpp"

namespace tidegate::importers {

/// Changes to a request's path, one after another, as the plainest `rewrite` that makes them.
class PathEdits {
 public:
  /// `matched_prefix` is that of a route that matches by prefix, without a final slash.
  explicit PathEdits(std::optional<std::string> matched_prefix)
      : matched_(std::move(matched_prefix)), stem_(matched_) {}

  void strip_segments(std::int64_t count);
  void prepend(const std::string& prefix);
  /// Each match of the regex.
  void replace(const std::string& regex, const std::string& with);
  /// It may hold the route's parameters.
  void set(const std::string& path);

  Yaml rewrite() const;
  /// What becomes of the matched prefix followed by `rest`. Nothing if that cannot be told.
  std::optional<std::string> apply(const std::string& rest) const;
  /// What the edits take off the front of every path, if that is all that they do. Otherwise empty.
  std::string removed_prefix() const;

 private:
  bool is_by_prefix() const { return stem_ && replacements_.empty(); }

  std::optional<std::string> matched_;
  /// What the matched prefix has become, before the replacements.
  std::optional<std::string> stem_;
  std::string path_;
  std::vector<std::pair<std::string, std::string>> replacements_;
};

}  // namespace tidegate::importers
