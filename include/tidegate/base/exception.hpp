#pragma once

#include <string>
#include <string_view>

namespace tidegate {

/// For a catch block: "THROWER threw: WHAT".
std::string describe_current_exception(std::string_view thrower);

}  // namespace tidegate
