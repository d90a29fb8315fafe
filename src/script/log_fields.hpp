#pragma once

#include <string_view>

#include "tidegate/http/exchange.hpp"

namespace tidegate::script {

/// It has the message of a failure that `on_error: allow` let pass.
inline constexpr std::string_view allowed_failure_field = "script_error";

bool is_reserved_log_field(std::string_view name);

/// Gives the request's line in the access log a field, or a new value for one. Returns how many it then has.
std::size_t set_log_field(http::Exchange& exchange, std::string_view name, std::string_view json);

}  // namespace tidegate::script
