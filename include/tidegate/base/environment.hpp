#pragma once

#include <cstdlib>
#include <optional>
#include <string_view>

#include "tidegate/base/text.hpp"

namespace tidegate {

/// Empty if it is not set.
inline std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Unsets the variable, so that no child process takes it for its own.
inline std::optional<int> take_number_from_environment(const char* name) {
  const std::optional<int> number = parse_number<int>(environment_variable(name));
  ::unsetenv(name);
  return number;
}

}  // namespace tidegate
