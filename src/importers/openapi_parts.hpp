#pragma once

#include <initializer_list>

#include "model.hpp"

namespace tidegate::importers {

/// Follows $ref within the file. Throws Unsupported for any other.
const Value& resolve_reference(const Value& value, const Value& root);

/// Gives the route a comment with the filters that would check the operation's security.
void offer_security(Route& route, const Value& operation, const Value& root);
/// For a file that is the config of another gateway, and not only a backend's description.
void note_gateway_extensions(Route& route, std::initializer_list<const Value*> holders);

}  // namespace tidegate::importers
