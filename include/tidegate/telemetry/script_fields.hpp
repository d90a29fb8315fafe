#pragma once

#include <string_view>

#include "tidegate/http/exchange.hpp"

namespace tidegate::telemetry {

/// Gives the request's line in the access log a field, or a new value for one. Returns how many it then has.
std::size_t set_script_field(http::Exchange& exchange, std::string_view name, std::string_view json);

}  // namespace tidegate::telemetry
