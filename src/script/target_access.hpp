#pragma once

#include <string>
#include <string_view>

#include "binding.hpp"

namespace tidegate::script {

/// A path as it can be sent, with spaces and characters beyond ASCII escaped. Throws for one that a client
/// could not send, or that has a dot segment, which would let text from a request climb out of a prefix.
std::string checked_path(std::string_view path);
/// The same for a query, without its "?".
std::string checked_query(std::string_view query);
/// The query for the table of names and values at the index, in the order of the names.
std::string query_of_table(lua_State* lua, int index, std::size_t max_size);

}  // namespace tidegate::script
