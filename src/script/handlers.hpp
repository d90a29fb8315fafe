#pragma once

#include "binding.hpp"

namespace tidegate::script {

// What a request's thread runs. The first leaves the script's globals and `request` on the stack, for the
// second.

int run_request_handler(lua_State* lua);
int run_response_handler(lua_State* lua);

/// Runs only the top level, and fails unless that defines a handler. Its warnings are the simulation's notes.
int check_handlers(lua_State* lua);

}  // namespace tidegate::script
