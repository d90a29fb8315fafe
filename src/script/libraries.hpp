#pragma once

#include "binding.hpp"

namespace tidegate::script {

/// Fills a new state's table of globals with what every script has.
void open_sandbox(lua_State* lua);

// Each pushes the table of one library.
int open_string(lua_State* lua);
int open_table(lua_State* lua);
int open_coroutine(lua_State* lua);
int open_tidegate(lua_State* lua);
int open_json(lua_State* lua);
int open_shared(lua_State* lua);

// These add to the table on top of the stack.
void add_text_functions(lua_State* lua);
void add_call_function(lua_State* lua);

/// Has the table on top of the stack encoded as an array, even when it is empty.
void mark_as_array(lua_State* lua);
void push_json_null(lua_State* lua);

}  // namespace tidegate::script
