#pragma once

#include <optional>
#include <string_view>

#include "tidegate/config/node.hpp"

namespace tidegate::config {

/// Finds bytes that no config holds: another encoding, or a tab or a non-breaking space in the indentation.
std::optional<Problem> find_bad_character(std::string_view text);

/// Restates a YAML syntax error in terms of the mistake that usually causes it.
Problem explain_syntax_error(std::string_view text, Problem error);

}  // namespace tidegate::config
