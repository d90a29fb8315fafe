#pragma once

#include <optional>
#include <span>

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

#include "tidegate/base/text.hpp"

namespace tidegate {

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

/// The value at the end of a path of members, or null.
inline const boost::json::value& value_at(const boost::json::value& root,
                                          std::initializer_list<std::string_view> path) {
  static const boost::json::value absent;
  const boost::json::value* value = &root;
  for (const std::string_view name : path) {
    value = value->is_object() ? value->get_object().if_contains(name) : nullptr;
    if (value == nullptr) return absent;
  }
  return *value;
}

/// Empty unless there is text.
inline std::string_view text_at(const boost::json::value& root,
                                std::initializer_list<std::string_view> path) {
  const boost::json::string* text = value_at(root, path).if_string();
  return text != nullptr ? std::string_view(*text) : std::string_view();
}

/// Empty unless there is an array.
inline std::span<const boost::json::value> items_at(const boost::json::value& root,
                                                    std::initializer_list<std::string_view> path) {
  const boost::json::array* items = value_at(root, path).if_array();
  return items != nullptr ? std::span(items->data(), items->size()) : std::span<const boost::json::value>();
}

/// A whole number, also one that is written as text.
inline std::optional<std::int64_t> integer_at(const boost::json::value& root,
                                              std::initializer_list<std::string_view> path) {
  const boost::json::value& value = value_at(root, path);
  return value.is_int64() ? value.get_int64() : parse_number<std::int64_t>(text_at(value, {}));
}

/// Null if the text is not JSON.
inline boost::json::value parse_json(std::string_view text) {
  boost::json::error_code error;
  return boost::json::parse(text, error,
                            boost::json::make_shared_resource<boost::json::monotonic_resource>(text.size()));
}

}  // namespace tidegate
