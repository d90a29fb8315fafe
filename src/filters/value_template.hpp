#pragma once

#include "tidegate/http/key.hpp"

namespace tidegate::filters {

/// A header's value with {placeholders} in it.
class ValueTemplate {
 public:
  /// Braces that name nothing, not even one of the path `parameters`, are plain text.
  ValueTemplate(std::string_view text, const TextSet& parameters);

  /// Nothing if a value is missing or cannot stand in a header.
  std::optional<std::string_view> fill(http::Exchange& exchange) const;

  /// What stands in braces and looks like a placeholder, but is none.
  const std::vector<std::string>& unknown_names() const { return unknown_names_; }
  static std::string advice(std::string_view unknown_name, const TextSet& parameters);

 private:
  struct Part {
    enum class Kind { text, request_id, route, attribute };
    Kind kind;
    std::string text;
    http::Attribute attribute;
  };

  static std::optional<Part> placeholder(std::string_view name, const TextSet& parameters);
  static std::optional<std::string_view> read(const Part& part, http::Exchange& exchange);

  std::vector<Part> parts_;
  std::vector<std::string> unknown_names_;
};

}  // namespace tidegate::filters
