#pragma once

#include "binding.hpp"
#include "tidegate/script/script.hpp"

namespace tidegate::script {

// An instance is what one Lua state keeps of a script between requests: its function, `config`, and the
// modules that it has required.

void push_new_instance(lua_State* lua, const Script& script);

/// Runs the top level of the instance on top of the stack, and replaces it by the globals that this has made.
/// They are new each time, and so are the top level's locals.
void run_top_level(lua_State* lua, const Script& script);

}  // namespace tidegate::script
