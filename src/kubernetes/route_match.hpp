#pragma once

#include "spec.hpp"

namespace tidegate::kubernetes {

/// A route's `match` for one entry of a rule's `matches`, without hosts and listeners. Throws Fault.
json::object match_of(Kind route_kind, const json::value& entry);

/// A path in which braces are not a parameter.
std::string literal_path(std::string_view path);
/// The same for a prefix, in which a final "*" is no mistake.
std::string literal_prefix(std::string_view path);
/// An expression that matches just this text.
std::string literal_pattern(std::string_view text);

}  // namespace tidegate::kubernetes
