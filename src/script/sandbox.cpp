#include <array>

#include "libraries.hpp"
#include "read_only.hpp"
#include "resource_guard.hpp"

namespace tidegate::script {

namespace {

void remove_fields(lua_State* lua, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    lua_pushnil(lua);
    lua_setfield(lua, -2, name);
  }
}

/// Lua runs a finalizer with no hook, and at any time.
int set_metatable(lua_State* lua) {
  if (lua_istable(lua, 2)) {
    lua_pushliteral(lua, "__gc");
    if (lua_rawget(lua, 2) != LUA_TNIL) fail_argument(lua, 2, "__gc is not available; use __close");
    lua_pop(lua, 1);
  }
  return call_original(lua);
}

/// An error that the hook raises would run the script's handler with no hook.
int handle_unless_exceeded(lua_State* lua) {
  if (ResourceGuard::of(lua).budget().exceeded) return 1;
  lua_pushvalue(lua, lua_upvalueindex(1));
  lua_insert(lua, 1);
  lua_call(lua, 1, 1);
  return 1;
}

int xpcall(lua_State* lua) {
  luaL_checktype(lua, 2, LUA_TFUNCTION);
  lua_pushvalue(lua, 2);
  lua_pushcclosure(lua, handle_unless_exceeded, 1);
  lua_replace(lua, 2);
  return call_original(lua);
}

int collect_garbage(lua_State* lua) {
  static constexpr std::array<const char*, 3> options = {"collect", "count", nullptr};
  luaL_checkoption(lua, 1, options[0], options.data());
  ResourceGuard::of(lua).enforce();
  return call_original(lua);
}

int load(lua_State* lua) {
  // The compiler cannot be interrupted.
  constexpr std::size_t max_size = 128 * 1024;
  if (text_argument(lua, 1).size() > max_size) fail_argument(lua, 1, fmt::format("over {} bytes", max_size));
  ResourceGuard::of(lua).enforce();
  const bool has_globals = lua_gettop(lua) >= 4;
  lua_settop(lua, 4);
  lua_pushliteral(lua, "t");
  lua_replace(lua, 3);
  if (!has_globals) {
    lua_newtable(lua);
    push_hidden_metatable(lua);
    lua_pushglobaltable(lua);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
    lua_replace(lua, 4);
  }
  return call_original(lua);
}

void add_library(lua_State* lua, const char* name, lua_CFunction open,
                 std::initializer_list<const char*> left_out = {}) {
  open(lua);
  remove_fields(lua, left_out);
  make_read_only(lua);
  lua_setglobal(lua, name);
}

}  // namespace

void open_sandbox(lua_State* lua) {
  luaopen_base(lua);
  remove_fields(lua, {"dofile", "loadfile", "warn", "_G"});
  wrap_functions(lua, {{"setmetatable", set_metatable},
                       {"xpcall", xpcall},
                       {"collectgarbage", collect_garbage},
                       {"load", load}});
  wrap_raw_access(lua);

  add_library(lua, "string", open_string, {"dump"});
  add_library(lua, "table", open_table);
  add_library(lua, "utf8", luaopen_utf8);
  // A seed would outlast its request, and `running` would give out a thread that the next request uses.
  add_library(lua, "math", luaopen_math, {"randomseed"});
  add_library(lua, "coroutine", open_coroutine, {"running"});
  add_library(lua, "tidegate", open_tidegate);

  lua_getglobal(lua, "tidegate");
  lua_getfield(lua, -1, "log");
  lua_setglobal(lua, "print");

  lua_pushliteral(lua, "");
  lua_getmetatable(lua, -1);
  lua_pushboolean(lua, 0);
  lua_setfield(lua, -2, "__metatable");
  lua_settop(lua, 0);
}

}  // namespace tidegate::script
