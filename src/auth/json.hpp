#pragma once

#include <optional>

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

namespace tidegate::auth {

inline std::optional<boost::json::object> parse_object(std::string_view text) {
  boost::json::error_code error;
  boost::json::value parsed = boost::json::parse(text, error);
  return parsed.is_object() ? std::optional(std::move(parsed.get_object())) : std::nullopt;
}

/// The member's text, or empty text if it has none.
inline std::string_view text_member(const boost::json::object& object, std::string_view name) {
  const boost::json::value* member = object.if_contains(name);
  return member != nullptr && member->is_string() ? std::string_view(member->get_string())
                                                  : std::string_view();
}

}  // namespace tidegate::auth
