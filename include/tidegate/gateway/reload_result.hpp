#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tidegate::gateway {

struct ReloadResult {
  bool ok() const { return errors.empty(); }

  std::vector<std::string> errors;
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
  /// Each entry is a kind and a name, such as "route orders".
  std::vector<std::string> added, changed, removed, reset;
  /// Keys whose new value waits for a restart.
  std::vector<std::string> needs_restart;
  std::uint64_t generation = 0;
  /// The absolute path of the config that was read.
  std::string file;
};

}  // namespace tidegate::gateway
