#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tidegate/config/reader.hpp"
#include "tidegate/script/config_value.hpp"

namespace tidegate::script {

/// A script with its modules and its `config`, compiled. All workers share it.
struct Script {
  static constexpr std::size_t max_modules = 256;

  struct Source {
    /// What messages call it.
    std::string name;
    std::string text;
    /// Where its modules are.
    std::filesystem::path folder;
    /// What messages call that.
    std::filesystem::path folder_name;
    /// For code that stands in a config file.
    int first_line = 1;
  };

  /// A name that is written out as the argument of a call.
  struct Mention {
    std::string name;
    /// As in "verify.lua:3".
    std::string where;
  };

  /// Reads each module that a `require` names, and has a reload depend on it. Throws config::Invalid.
  Script(const Source& source, ConfigValue settings, config::Reader& reader);

  /// With the secrets of its `config` hidden, even one that has been escaped or cut short.
  std::string without_secrets(std::string message) const;

  /// It takes the table of its globals as its argument.
  std::string bytecode;
  /// Their bytecode, by the name that `require` takes.
  std::map<std::string, std::string, std::less<>> modules;
  ConfigValue config;
  std::vector<std::string> secrets;

  // What the text of the script and its modules shows.
  std::vector<Mention> missing_modules;
  std::vector<Mention> upstreams;
  /// Whether it calls or chooses an upstream, by a name in `upstreams` or by another.
  bool names_upstreams = false;
  bool sets_consumer = false;
  /// Otherwise a request is spared the making of _G.
  bool mentions_globals;
};

}  // namespace tidegate::script
