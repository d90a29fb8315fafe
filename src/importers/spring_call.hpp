#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model.hpp"

namespace tidegate::importers {

/// A predicate or a filter with its arguments, in the short form `Name=a, b` or in the full one.
class SpringCall {
 public:
  /// It is applied to each argument.
  using Spelling = std::string (*)(const std::string&, Origin);

  /// Those of a list, which may be text with commas.
  static std::vector<SpringCall> all_in(const Value& list, Spelling spell = nullptr);
  SpringCall(const Value& entry, Spelling spell);

  bool is(std::string_view wanted) const { return iequals(name, wanted); }
  /// The argument at this place of the short form, or else under this key. Throws Unsupported for SpEL.
  const Value& argument(std::size_t position, std::string_view key) const;
  /// One that only the full form has.
  const Value& argument(std::string_view key) const { return argument(SIZE_MAX, key); }
  /// Throws Broken if it is absent.
  const Value& required(std::size_t position, std::string_view key) const;
  /// All its values, whatever their keys, but for those that have been read.
  std::vector<std::string> rest() const;
  const Value& named() const { return *named_; }
  void report_unread(Notes& notes) const;

  std::string name;
  Origin at;

 private:
  std::unique_ptr<Value> positional_;
  std::unique_ptr<Value> named_;
};

}  // namespace tidegate::importers
