#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "tidegate/config/scalars.hpp"

namespace tidegate::config {

template <class T>
struct Object;

/// The visitor to which a struct of options declares its keys, in its `describe(Fields&)`. That one
/// description reads the options, gives their schema and writes them out.
class Fields {
 public:
  using Describe = std::function<void(Fields&)>;

  /// Returns whether all of it was valid. A scalar stands for the map {short_key: scalar}, if that is given.
  static bool read(const Node& node, Reader& reader, const Describe& describe,
                   std::string_view short_key = {});
  static void schema(JsonWriter& json, const Describe& describe, std::string_view short_key = {});
  static void dump(Dump& json, const Describe& describe);

  template <class T, class Format>
  void add(std::string_view key, T& value, const Format& format, std::string_view help) {
    visit(key, Bound<T, Format>(value, format), help, false);
  }

  template <class T>
  void add(std::string_view key, T& options, std::string_view help) {
    add(key, options, Object<T>{}, help);
  }

  template <class T, class Format>
  void require(std::string_view key, T& value, const Format& format, std::string_view help) {
    visit(key, Bound<T, Format>(value, format), help, true);
  }

  /// Lets keys that start with "x-" pass unread.
  void allow_extensions() { extensions_ = true; }

  /// Whether the options are being read, and are free of errors so far: the time to check them against each
  /// other.
  bool checking() const { return reader_ != nullptr && reader_->error_count() == errors_before_; }

  bool reading() const { return reader_ != nullptr; }

  /// Whether the options are being written out, so that keys which do not apply can be left out.
  bool dumping() const { return dump_ != nullptr; }

  // The rest is for use while checking.
  bool has(std::string_view key) const { return node_->find(key) != nullptr; }
  /// Whether it has the key, and not from a block of defaults.
  bool has_own(std::string_view key) const { return has(key) && !node_->find(key)->inherited; }
  /// Whether the key's value stands in for a missing secret. Nothing is reported of such a value.
  bool is_assumed(std::string_view key) const;
  /// The ${...} that are missing in all its values.
  std::string assumed_expressions() const { return reader_->missing().expressions_in(*node_); }
  Place place(std::string_view key = {}) const;
  void error(std::string_view key, std::string_view message) const;
  void warn(std::string_view key, std::string_view message) const;
  void note(std::string_view key, std::string_view message) const;
  void at_most_one_of(std::initializer_list<std::string_view> keys) const;
  void exactly_one_of(std::initializer_list<std::string_view> keys) const;
  Reader& reader() const { return *reader_; }

 private:
  struct Field {
    virtual void read(const Node& node, Reader& reader) const = 0;
    virtual void schema(JsonWriter& json) const = 0;
    virtual void dump(Dump& json) const = 0;
    virtual bool absent() const = 0;
  };

  template <class T, class Format>
  struct Bound final : Field {
    Bound(T& to, const Format& as) : value(to), format(as) {}

    void read(const Node& node, Reader& reader) const override { format.read(node, reader, value); }
    void schema(JsonWriter& json) const override { format.schema(json); }
    void dump(Dump& json) const override { format.dump(json, value); }
    bool absent() const override {
      if constexpr (requires { format.absent(value); }) {
        return format.absent(value);
      } else if constexpr (requires { value.empty(); }) {
        return value.empty();
      } else {
        return false;
      }
    }

    T& value;
    const Format& format;
  };

  Fields() = default;
  void visit(std::string_view key, const Field& field, std::string_view help, bool required);
  void report_unknown_keys() const;

  const Node* node_ = nullptr;
  Reader* reader_ = nullptr;
  JsonWriter* schema_ = nullptr;
  /// Set while the schema of this key alone is written.
  std::string_view only_key_;
  Dump* dump_ = nullptr;
  std::size_t errors_before_ = 0;
  std::vector<std::string_view> keys_;
  bool extensions_ = false;
};

/// A struct with `describe(Fields&)`.
template <class T>
struct Object {
  /// The key whose value may stand for the whole map.
  std::string_view short_key = {};

  void read(const Node& node, Reader& reader, T& options) const {
    Fields::read(
        node, reader, [&](Fields& fields) { options.describe(fields); }, short_key);
  }

  void schema(JsonWriter& json) const {
    T defaults{};
    Fields::schema(
        json, [&](Fields& fields) { defaults.describe(fields); }, short_key);
    json.key("type").raw(short_key.empty() ? R"("object")" : R"(["object","string","number","boolean"])");
  }

  static void dump(Dump& json, const T& options) {
    // A description changes its options only while it reads them.
    Fields::dump(json, [&](Fields& fields) { const_cast<T&>(options).describe(fields); });
  }
};

/// A std::optional that is empty unless the key is given.
template <class Format>
struct Optional {
  Format format;

  template <class T>
  void read(const Node& node, Reader& reader, std::optional<T>& value) const {
    format.read(node, reader, value.emplace());
  }
  void schema(JsonWriter& json) const { format.schema(json); }
  void dump(Dump& json, const auto& value) const { format.dump(json, *value); }
  static bool absent(const auto& value) { return !value; }
};
template <class Format>
Optional(Format) -> Optional<Format>;

/// A std::optional that a word, such as "off", empties.
template <class Format>
struct Or {
  std::string_view word;
  Format format;

  template <class T>
  void read(const Node& node, Reader& reader, std::optional<T>& value) const {
    if (is_word(node, reader, word)) return value.reset();
    format.read(node, reader, value ? *value : value.emplace());
  }

  void schema(JsonWriter& json) const {
    json.key("anyOf").array([&] {
      json.object([&] { format.schema(json); });
      json.object([&] { Choice{{&word, 1}}.schema(json); });
    });
  }

  void dump(Dump& json, const auto& value) const {
    if (!value) return json.value(word);
    format.dump(json, *value);
  }
};
template <class Format>
Or(std::string_view, Format) -> Or<Format>;

/// Throws Invalid if an entry of the list is another list's alias.
void refuse_list_aliases(const Node& list);

/// A vector. One value stands for a list of one.
template <class Format>
struct List {
  Format format;
  bool may_be_empty = true;

  template <class T>
  void read(const Node& node, Reader& reader, std::vector<T>& values) const {
    values.clear();
    if (node.kind != Node::Kind::list) return format.read(node, reader, values.emplace_back());
    if (node.items.empty() && !may_be_empty) throw Invalid("needs at least one entry");
    refuse_list_aliases(node);
    values.resize(node.items.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      reader.within("[" + std::to_string(i) + "]", node.items[i]->at,
                    [&] { format.read(*node.items[i], reader, values[i]); });
    }
  }

  void schema(JsonWriter& json) const {
    json.key("anyOf").array([&] {
      json.object([&] {
        json.member("type", "array");
        json.key("items").object([&] { format.schema(json); });
      });
      json.object([&] { format.schema(json); });
    });
  }

  void dump(Dump& json, const auto& values) const {
    json.array([&] {
      for (const auto& value : values) format.dump(json, value);
    });
  }
};
template <class Format>
List(Format) -> List<Format>;

template <class Format>
List<Format> non_empty_list(Format format) {
  return {std::move(format), false};
}

/// A list that is written out as one value if that is all that it has.
template <class Format>
struct OneOrMore : List<Format> {
  explicit OneOrMore(Format of_each) : List<Format>{std::move(of_each), false} {}

  void dump(Dump& json, const auto& values) const {
    values.size() == 1 ? this->format.dump(json, values.front()) : List<Format>::dump(json, values);
  }
};

/// Values under keys that the user chooses, in the order of the file.
template <class T>
using Named = std::vector<std::pair<std::string, T>>;

template <class KeyFormat, class Format>
struct Map {
  KeyFormat key_format;
  Format format;

  template <class T>
  void read(const Node& node, Reader& reader, Named<T>& values) const {
    if (node.kind != Node::Kind::map)
      throw Invalid(node.kind == Node::Kind::null ? "has no value" : "takes a map of names to values");
    values.resize(node.entries.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Node::Entry& entry = node.entries[i];
      reader.within(entry.key, entry.at, [&] {
        key_format.read(Node{Node::Kind::scalar, entry.at, entry.key}, reader, values[i].first);
        format.read(*entry.value, reader, values[i].second);
      });
    }
  }

  void schema(JsonWriter& json) const {
    json.member("type", "object");
    json.key("additionalProperties").object([&] { format.schema(json); });
  }

  void dump(Dump& json, const auto& values) const {
    json.object([&] {
      for (const auto& entry : values) {
        json.key(entry.first);
        format.dump(json, entry.second);
      }
    });
  }
};
template <class KeyFormat, class Format>
Map(KeyFormat, Format) -> Map<KeyFormat, Format>;

/// The options as JSON. `hidden` is as for Dump.
template <class T>
std::string to_json(const T& options, const TextSet* hidden = nullptr) {
  std::string text;
  Dump json(text, hidden);
  Object<T>::dump(json, options);
  return text;
}

/// A struct that is held through a std::shared_ptr, so that it can outlive the rest of the config, or takes
/// no room where it is absent.
template <class T>
struct Shared {
  static void read(const Node& node, Reader& reader, std::shared_ptr<T>& options) {
    Object<T>{}.read(node, reader, *(options = std::make_shared<T>()));
  }
  static void schema(JsonWriter& json) { Object<T>{}.schema(json); }
  static void dump(Dump& json, const std::shared_ptr<T>& options) { Object<T>::dump(json, *options); }
  static bool absent(const std::shared_ptr<T>& options) { return !options; }
};

}  // namespace tidegate::config
