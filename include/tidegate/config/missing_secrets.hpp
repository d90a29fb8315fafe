#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "tidegate/config/node.hpp"

namespace tidegate::config {

/// Stands in for the variables and files that a machine lacks, so that the rest of a config can be checked.
/// Nothing says what type a value has, so its format is offered one stand-in after another.
class MissingSecrets {
 public:
  /// One that has a stand-in.
  struct Value {
    auto operator<=>(const Value&) const = default;

    /// The last of the keys that lead to it.
    std::string key;
    /// As it is written, without the text around its ${...}.
    std::string expressions;
  };

  /// `what` is for the list, as in "the variable TOKEN". `path` holds the keys that lead to it.
  void add(std::string what, Position at, std::string_view path, std::string_view expression);

  /// What takes the place of a missing ${expression}. It is the same wherever that is written.
  std::string stand_in_for(std::string_view expression) const;
  /// What takes the place of a whole value that has a stand-in in it.
  std::string stand_in_for_value(std::string_view value) const;

  /// For the values that are read next. Returns false if there are not that many kinds.
  bool choose_stand_in(std::size_t attempt);

  /// Grows each time that something is found missing.
  std::size_t count() const { return count_; }
  /// Whether the value, or one within it, has a stand-in.
  bool affects(const Node& node) const { return !expressions_in(node).empty(); }
  std::string expressions_in(const Node& node) const;
  const std::map<Position, Value>& values() const { return values_; }
  const std::set<std::string>& list() const { return list_; }

 private:
  std::set<std::string> list_;
  std::map<Position, Value> values_;
  std::size_t count_ = 0;
  std::size_t attempt_ = 0;
};

}  // namespace tidegate::config
