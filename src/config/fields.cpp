#include "tidegate/config/fields.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::config {

bool Fields::read(const Node& node, Reader& reader, const Describe& describe, std::string_view short_key) {
  if (node.kind == Node::Kind::scalar && !short_key.empty())
    return read(*map_of(short_key, node), reader, describe);
  if (node.kind == Node::Kind::null) throw Invalid("has no value");
  if (node.kind == Node::Kind::list && !short_key.empty()) reader.text(node);
  if (node.kind != Node::Kind::map) {
    throw Invalid(contains(node.text, ":") ? "takes keys and values; is a space missing after a colon?"
                                           : "takes keys and values");
  }
  Fields fields;
  fields.node_ = &node;
  fields.reader_ = &reader;
  fields.errors_before_ = reader.error_count();
  describe(fields);
  fields.report_unknown_keys();
  return fields.checking();
}

void Fields::schema(JsonWriter& json, const Describe& describe, std::string_view short_key) {
  Fields fields;
  fields.schema_ = &json;
  json.key("properties").object([&] { describe(fields); });
  if (!fields.keys_.empty()) json.key("required").values(fields.keys_);
  json.key("patternProperties").raw(fields.extensions_ ? R"({"^x-":{},"^<<$":{}})" : R"({"^<<$":{}})");
  json.member("additionalProperties", false);
  if (short_key.empty()) return;
  fields.only_key_ = short_key;
  json.key("if").raw(R"({"type":"object"})");
  json.key("else").object([&] { describe(fields); });
}

void Fields::dump(Dump& json, const Describe& describe) {
  Fields fields;
  fields.dump_ = &json;
  json.object([&] { describe(fields); });
}

void Fields::visit(std::string_view key, const Field& field, std::string_view help, bool required) {
  if (reader_ != nullptr) {
    keys_.push_back(key);
    if (const Node::Entry* entry = node_->find(key)) {
      // A missing value has no place of its own.
      const Position at = entry->value->kind == Node::Kind::null ? entry->at : entry->value->at;
      reader_->within(key, at, [&] { field.read(*entry->value, *reader_); });
    } else if (required) {
      error({}, fmt::format("\"{}\" is required", key));
    }
  } else if (!only_key_.empty()) {
    if (key == only_key_) field.schema(*schema_);
  } else if (schema_ != nullptr) {
    if (required) keys_.push_back(key);
    schema_->key(key).object([&] {
      schema_->member("description", help);
      field.schema(*schema_);
      if (required || field.absent()) return;
      std::string fallback;
      Dump json(fallback, nullptr);
      field.dump(json);
      schema_->key("default").raw(fallback);
    });
  } else if (required || !field.absent()) {
    dump_->key(key);
    field.dump(*dump_);
  }
}

void Fields::report_unknown_keys() const {
  for (const Node::Entry& entry : node_->entries) {
    if (std::ranges::find(keys_, entry.key) != keys_.end() || (extensions_ && entry.key.starts_with("x-")))
      continue;
    const bool in_bare_braces = node_->entries.size() == 1 && entry.value->kind == Node::Kind::null &&
                                entry.at.line == node_->at.line && entry.at.column > node_->at.column;
    const std::string hint = in_bare_braces
                                 ? "; YAML reads these braces as a map, so put a value with {name} in quotes"
                             : contains(entry.key, "\u00a0") ? "; it holds a non-breaking space"
                                                             : suggest(entry.key, keys_);
    reader_->error(reader_->place(entry.at), fmt::format("unknown key \"{}\"{}", entry.key, hint));
  }
}

Place Fields::place(std::string_view key) const {
  const Node::Entry* entry = node_->find(key);
  Place place = reader_->place(entry != nullptr ? entry->at : node_->at);
  if (!key.empty()) place.path.append(place.path.empty() ? "" : ".").append(key);
  return place;
}

bool Fields::is_assumed(std::string_view key) const {
  const Node::Entry* entry = node_->find(key);
  if (entry == nullptr) return false;
  // A block's other keys are real, and what is said of the block may be about them.
  return entry->value->kind != Node::Kind::map && reader_->missing().affects(*entry->value);
}

void Fields::error(std::string_view key, std::string_view message) const {
  if (!is_assumed(key)) reader_->error(place(key), message);
}

void Fields::warn(std::string_view key, std::string_view message) const {
  const Node::Entry* entry = node_->find(key);
  if (entry == nullptr || !reader_->missing().affects(*entry->value)) reader_->warn(place(key), message);
}

void Fields::note(std::string_view key, std::string_view message) const {
  if (!is_assumed(key)) reader_->note(place(key), message);
}

void refuse_list_aliases(const Node& list) {
  for (const auto& item : list.items) {
    // An alias shares its anchor's node, which stands earlier in the file.
    if (item->kind == Node::Kind::list && item->at < list.at)
      throw Invalid(
          fmt::format("holds an alias of the list on line {}, and YAML cannot splice one list into another; "
                      "write the alias as the whole value, or give each entry an anchor of its own",
                      item->at.line));
  }
}

void Fields::at_most_one_of(std::initializer_list<std::string_view> keys) const {
  std::string_view first;
  for (const std::string_view key : keys) {
    if (!has(key)) continue;
    if (!first.empty())
      return reader_->error(place(key), fmt::format("cannot be combined with \"{}\"", first));
    first = key;
  }
}

void Fields::exactly_one_of(std::initializer_list<std::string_view> keys) const {
  at_most_one_of(keys);
  if (std::ranges::none_of(keys, [&](std::string_view key) { return has(key); })) {
    error({}, fmt::format("needs one of {}", fmt::join(keys, ", ")));
  }
}

}  // namespace tidegate::config
