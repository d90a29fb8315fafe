#pragma once

#include <string>
#include <string_view>

#include <boost/json.hpp>
#include <fmt/format.h>

#include "tidegate/config/reader.hpp"

namespace tidegate::admin {

// Both throw config::Invalid.

inline boost::json::object object_in(std::string_view body) {
  boost::json::error_code error;
  boost::json::value parsed = boost::json::parse(body, error);
  if (!parsed.is_object()) throw config::Invalid("the body is not a JSON object");
  return std::move(parsed.get_object());
}

inline std::string text_of(const boost::json::value& value, std::string_view name) {
  if (!value.is_string()) throw config::Invalid(fmt::format("\"{}\" must be a string", name));
  return std::string(value.get_string());
}

}  // namespace tidegate::admin
