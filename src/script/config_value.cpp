#include "tidegate/script/config_value.hpp"

#include <fmt/format.h>

#include "tidegate/http/headers.hpp"

namespace tidegate::script {

namespace {

using config::Node;

/// By YAML 1.2's core schema, but that 007 and 12e45 stay text, since they are more likely codes than
/// numbers.
ConfigValue typed(const std::string& text) {
  if (iequals(text, "true") || iequals(text, "false")) return {iequals(text, "true")};
  const std::string_view digits = std::string_view(text).substr(text.starts_with('-') ? 1 : 0);
  if (digits.empty() || !is_digit(digits[0]) ||
      (digits.size() > 1 && digits[0] == '0' && is_digit(digits[1])))
    return {text};
  if (const auto integer = parse_number<std::int64_t>(text)) return {*integer};
  const auto number = parse_number<double>(text);
  if (number && contains(text, ".")) return {*number};
  return {text};
}

ConfigValue read_value(const Node& node, config::Reader& reader, bool is_credential) {
  if (node.kind == Node::Kind::null) return {std::monostate{}};
  if (node.kind == Node::Kind::scalar) {
    std::string text;
    config::MaybeSecret{{true}}.read(node, reader, text);
    if (is_credential) reader.secrets.insert(text);
    return node.is_plain && text == node.text ? typed(text) : ConfigValue{text};
  }
  if (node.kind == Node::Kind::list) {
    ConfigValue::List list;
    for (const auto& item : node.items) {
      reader.within(fmt::format("[{}]", list.size()), item->at,
                    [&] { list.push_back(read_value(*item, reader, is_credential)); });
    }
    return {std::move(list)};
  }
  ConfigValue::Map map;
  for (const Node::Entry& entry : node.entries) {
    reader.within(entry.key, entry.at, [&] {
      map.push_back(
          {entry.key, read_value(*entry.value, reader, is_credential || http::names_credential(entry.key))});
    });
  }
  return {std::move(map)};
}

/// Where the JSON is to tell configs apart, it tells 1 from 1.0, and keeps bytes that are not UTF-8.
struct Dumper {
  void operator()(const ConfigValue::Map& map) const {
    json.object([&] {
      for (const auto& [key, value] : map) {
        json.key(key);
        std::visit(*this, value.content);
      }
    });
  }
  void operator()(const ConfigValue::List& list) const {
    json.array([&] {
      for (const ConfigValue& value : list) std::visit(*this, value.content);
    });
  }
  void operator()(const std::string& text) const {
    json.hides_secrets() ? json.guarded(text) : json.value(to_hex(text));
  }
  void operator()(std::int64_t number) const {
    const std::string text = std::to_string(number);
    json.hides(text) ? json.secret(text) : json.value(number);
  }
  void operator()(double number) const {
    json.hides_secrets() ? json.value(number) : json.value(fmt::format("{:a}", number));
  }
  void operator()(bool truth) const { json.value(truth); }
  void operator()(std::monostate /*null*/) const { json.null(); }

  config::Dump& json;
};

}  // namespace

void ConfigValue::Format::read(const Node& node, config::Reader& reader, ConfigValue& value) {
  if (node.kind != Node::Kind::map) throw config::Invalid("takes a map of names to values");
  value = read_value(node, reader, false);
}

void ConfigValue::Format::schema(JsonWriter& json) {
  json.member("type", "object");
}

void ConfigValue::Format::dump(config::Dump& json, const ConfigValue& value) {
  std::visit(Dumper{json}, value.content);
}

bool ConfigValue::Format::absent(const ConfigValue& value) {
  return std::holds_alternative<std::monostate>(value.content);
}

void ConfigValue::find_secrets(const TextSet& secrets, std::vector<std::string>& found) const {
  if (const auto* map = std::get_if<Map>(&content)) {
    for (const Member& member : *map) member.value.find_secrets(secrets, found);
  } else if (const auto* list = std::get_if<List>(&content)) {
    for (const ConfigValue& item : *list) item.find_secrets(secrets, found);
  } else if (const auto* text = std::get_if<std::string>(&content);
             text != nullptr && secrets.contains(*text)) {
    found.push_back(*text);
  }
}

}  // namespace tidegate::script
