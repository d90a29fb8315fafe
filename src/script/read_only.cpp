#include "read_only.hpp"

namespace tidegate::script {

namespace {

int refuse_change(lua_State* lua) {
  fail(
      "{} cannot be set, since all requests share this table, or this module's globals; use a local, "
      "request.vars or tidegate.shared",
      lua_isstring(lua, 2) != 0 ? in_quotes(text_at(lua, 2)) : "a key");
}

int length(lua_State* lua) {
  see_through(lua, 1);
  lua_pushinteger(lua, static_cast<lua_Integer>(lua_rawlen(lua, 1)));
  return 1;
}

int next(lua_State* lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  see_through(lua, 1);
  lua_settop(lua, 2);
  if (lua_next(lua, 1) != 0) return 2;
  lua_pushnil(lua);
  return 1;
}

int pairs(lua_State* lua) {
  lua_pushcfunction(lua, next);
  lua_pushvalue(lua, 1);
  return 2;
}

int raw_read(lua_State* lua) {
  see_through(lua, 1);
  return call_original(lua);
}

int raw_write(lua_State* lua) {
  return see_through(lua, 1) ? refuse_change(lua) : call_original(lua);
}

}  // namespace

void make_view_of(lua_State* lua, int view) {
  view = lua_absindex(lua, view);
  push_hidden_metatable(lua, {{"__newindex", bound<refuse_change>}, {"__len", length}, {"__pairs", pairs}});
  lua_insert(lua, -2);
  lua_setfield(lua, -2, "__index");
  lua_setmetatable(lua, view);
}

void make_read_only(lua_State* lua, lua_CFunction call) {
  lua_newtable(lua);
  lua_insert(lua, -2);
  make_view_of(lua, -2);
  if (call == nullptr) return;
  lua_getmetatable(lua, -1);
  add_functions(lua, {{"__call", call}});
  lua_pop(lua, 1);
}

bool see_through(lua_State* lua, int index) {
  index = lua_absindex(lua, index);
  if (lua_type(lua, index) != LUA_TTABLE || luaL_getmetafield(lua, index, "__len") == LUA_TNIL) return false;
  const bool is_view = lua_tocfunction(lua, -1) == length;
  lua_pop(lua, 1);
  if (!is_view) return false;
  luaL_getmetafield(lua, index, "__index");
  lua_replace(lua, index);
  return true;
}

void wrap_raw_access(lua_State* lua) {
  add_functions(lua, {{"next", next}});
  wrap_functions(lua, {{"rawget", raw_read}, {"rawlen", raw_read}, {"rawset", bound<raw_write>}});
}

}  // namespace tidegate::script
