#pragma once

#include "binding.hpp"

namespace tidegate::script {

// Requests share the libraries and `config`, so scripts get them as views that refuse to be changed.

/// Replaces the table on top of the stack by a view of it. `call`, if given, runs when the view is called.
void make_read_only(lua_State* lua, lua_CFunction call = nullptr);
/// Makes the empty table at `view` a view of the table on top of the stack, which it pops.
void make_view_of(lua_State* lua, int view);
/// If the value at the index is a view, puts its table in its place. A script must never get that.
bool see_through(lua_State* lua, int index);
/// Teaches `next` and the raw functions of the table on top of the stack about views.
void wrap_raw_access(lua_State* lua);

}  // namespace tidegate::script
