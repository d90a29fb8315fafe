#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace tidegate::importers {

/// A value of the config that is being made. One that is empty is left out of any map or list.
class Yaml {
 public:
  using Entry = std::pair<std::string, Yaml>;

  // NOLINTBEGIN(google-explicit-constructor): a config is spelt out with them.
  Yaml() = default;
  /// Text may hold variables.
  Yaml(std::string text) : kind_(text.empty() ? Kind::empty : Kind::text), text_(std::move(text)) {}
  Yaml(const char* text) : Yaml(std::string(text)) {}
  Yaml(std::string_view text) : Yaml(std::string(text)) {}
  template <class Number>
  requires std::is_arithmetic_v<Number> Yaml(Number number)
      : kind_(Kind::literal), text_(fmt::to_string(number)) {}
  Yaml(const std::vector<std::string>& texts);
  // NOLINTEND(google-explicit-constructor)

  static Yaml map(std::initializer_list<Entry> entries);
  /// Such as null or [], which is written as it stands.
  static Yaml literal(std::string text);
  /// Text that is kept even if it is empty.
  static Yaml any_text(std::string text) { return text.empty() ? literal("''") : Yaml(std::move(text)); }

  bool operator==(const Yaml&) const = default;
  explicit operator bool() const { return kind_ != Kind::empty; }
  bool is_list() const { return kind_ == Kind::list; }
  /// Of a scalar.
  const std::string& text() const { return text_; }
  /// Of a map. A list's have no keys.
  const std::vector<Entry>& entries() const { return entries_; }

  /// An empty value if there is none.
  const Yaml& get(std::string_view key) const;
  /// An empty value removes the key.
  void set(std::string_view key, Yaml value);
  /// Sets a key of the map that stands under `outer`.
  void set(std::string_view outer, std::string_view key, Yaml value);
  /// To a map that does not have the key, without a search.
  void append(std::string key, Yaml value);
  void add(Yaml item);
  /// To the list under a key. A single value there becomes its first item.
  void add(std::string_view key, Yaml item);
  /// Sets each key that the other has.
  void merge(const Yaml& other);

  /// On one line.
  std::string flow() const;
  /// As `lead` followed by the value: on that line if it fits, or else as a block that is indented so far.
  void write(std::string& out, std::string_view lead, std::size_t indent) const;

 private:
  enum class Kind { empty, text, literal, list, map };

  void write_flow(std::string& out) const;
  void write_entries(std::string& out, std::string_view first_lead, std::size_t indent) const;

  Kind kind_ = Kind::empty;
  std::string text_;
  std::vector<Entry> entries_;
};

/// The value if the condition holds, or else an empty one.
inline Yaml only_if(bool condition, Yaml value) {
  return condition ? std::move(value) : Yaml();
}

/// Text as a YAML scalar of a config, in which only its variables are expanded.
std::string spelt(std::string_view text);

}  // namespace tidegate::importers
