#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "tidegate/config/fields.hpp"

namespace tidegate::script {

/// Any YAML, as a script's `config` has it.
struct ConfigValue {
  using List = std::vector<ConfigValue>;
  struct Member;
  using Map = std::vector<Member>;

  /// Takes a map. What comes from ${...} is always text, and a secret.
  struct Format {
    static void read(const config::Node& node, config::Reader& reader, ConfigValue& value);
    static void schema(JsonWriter& json);
    static void dump(config::Dump& json, const ConfigValue& value);
    static bool absent(const ConfigValue& value);
  };

  /// Adds each value that is among the secrets.
  void find_secrets(const TextSet& secrets, std::vector<std::string>& found) const;

  std::variant<std::monostate, Map, List, std::string, std::int64_t, double, bool> content;
};

struct ConfigValue::Member {
  std::string key;
  ConfigValue value;
};

}  // namespace tidegate::script
