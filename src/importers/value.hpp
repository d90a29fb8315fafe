#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "problems.hpp"
#include "tidegate/base/text.hpp"

namespace tidegate::importers {

/// A value of an imported file. It remembers whether it was read, so that nothing is dropped unreported.
/// Asked for a type that it is not, it throws Broken.
class Value {
 public:
  using Kind = config::Node::Kind;

  Value() = default;
  /// Relaxed keys ignore letter case, dashes and underscores, as Spring's do.
  Value(Origin place, bool has_relaxed_keys) : at(place), is_relaxed_(has_relaxed_keys) {}
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  explicit operator bool() const { return kind != Kind::null; }
  /// Whether it holds no text at any depth.
  bool is_empty() const;

  /// Each gives a null value for what is absent. The second follows a path with dots.
  const Value& member(std::string_view key) const;
  const Value& operator[](std::string_view path) const;
  std::vector<const Value*> members() const;
  /// A single value counts as a list of one.
  std::vector<const Value*> items() const;

  /// It may hold variables.
  std::string text(std::string_view otherwise = {}) const;
  /// With variables at their fallbacks. Throws Unsupported if one has none.
  std::string fixed(std::string_view otherwise = {}) const;
  /// The items' `text`. With relaxed keys, commas separate items too.
  std::vector<std::string> texts() const;
  std::vector<std::string> fixed_texts() const;
  bool flag(bool otherwise = false) const;
  double real(double otherwise) const;
  std::int64_t integer(std::int64_t otherwise) const;

  /// Keeps it, or those members of it, out of what is unread in the values around them.
  void skip() const { is_skipped_ = true; }
  void skip(std::initializer_list<std::string_view> paths) const;
  /// The outermost values within it that are not empty and were not read.
  std::vector<const Value*> unread() const;
  /// The keys that lead to it from `ancestor`, or else from the root.
  std::string path(const Value* ancestor = nullptr) const;

  /// These build a tree. A key that is there already gives its value.
  Value& add_member(std::string_view key, Origin place);
  Value& add_item(Origin place);
  void clear();
  void set_text(std::string text);
  const std::vector<std::unique_ptr<Value>>& children() const { return children_; }

  Kind kind = Kind::null;
  Origin at;
  /// Its key, as it was first written.
  std::string name;
  std::string scalar;

 private:
  std::string lookup_form(std::string_view key) const;
  Value* find(std::string_view key) const;

  std::vector<const Value*> read_children() const;
  [[noreturn]] void refuse(std::string_view wanted) const;

  const Value* parent_ = nullptr;
  std::string key_;
  std::vector<std::unique_ptr<Value>> children_;
  /// Only for a large map.
  std::unique_ptr<TextMap<Value*>> index_;
  bool is_relaxed_ = false;
  mutable bool is_read_ = false;
  mutable bool is_skipped_ = false;
};

/// Maps, of which the first that has a key gives its value.
struct Layers {
  const Value& operator[](std::string_view path) const;
  void skip(std::initializer_list<std::string_view> paths) const;

  std::vector<const Value*> maps;
};

/// Cuts text at the commas outside of variables, trims the parts and drops the empty ones.
std::vector<std::string> split_at_commas(std::string_view text);
/// In lower case, and without dashes and underscores.
std::string relaxed(std::string_view key);

}  // namespace tidegate::importers
