#include "tidegate/base/exception.hpp"

#include <exception>

#include <fmt/format.h>

namespace tidegate {

std::string describe_current_exception(std::string_view thrower) {
  try {
    throw;
  } catch (const std::exception& error) {
    return fmt::format("{} threw: {}", thrower, error.what());
  } catch (...) {
    return fmt::format("{} threw something that is no std::exception", thrower);
  }
}

}  // namespace tidegate
