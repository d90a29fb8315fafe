#pragma once

#include <optional>
#include <string_view>

#include "tidegate/base/text.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::admin {

/// `if_absent` if the query lacks the parameter, and nothing if its value is no such number.
template <class Number>
std::optional<Number> number_parameter(const http::Request& request, std::string_view name,
                                       Number if_absent) {
  const auto text = http::query_value(request.query(), name, request.headers.text);
  return text ? parse_number<Number>(*text) : if_absent;
}

}  // namespace tidegate::admin
