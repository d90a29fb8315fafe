#pragma once

#include <string_view>

namespace tidegate::script {

/// It has the message of a failure that `on_error: allow` let pass.
inline constexpr std::string_view allowed_failure_field = "script_error";

bool is_reserved_log_field(std::string_view name);

}  // namespace tidegate::script
