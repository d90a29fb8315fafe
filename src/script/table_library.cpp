#include <cstdint>

#include "libraries.hpp"
#include "resource_guard.hpp"

namespace tidegate::script {

// The library's loops are in C, where no hook reaches them. For a long one, the library gets a stand-in for
// the table, which counts each element that is read against the budget.

namespace {

constexpr const char* metered_type = "metered table";
// At most a few milliseconds of sorting.
constexpr std::size_t max_unmetered = 16 * 1024;

std::size_t steps_for(lua_State* lua, int index) {
  return 1 + (lua_type(lua, index) == LUA_TSTRING ? lua_rawlen(lua, index) / 64 : 0);
}

void unwrap(lua_State* lua, int index) {
  lua_getiuservalue(lua, index, 1);
  lua_replace(lua, index);
}

int metered_read(lua_State* lua) {
  unwrap(lua, 1);
  lua_gettable(lua, 1);
  ResourceGuard::of(lua).spend(4 * steps_for(lua, -1));
  return 1;
}

int metered_write(lua_State* lua) {
  unwrap(lua, 1);
  lua_settable(lua, 1);
  return 0;
}

int metered_length(lua_State* lua) {
  unwrap(lua, 1);
  lua_len(lua, 1);
  return 1;
}

void meter_first_argument(lua_State* lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  lua_newuserdatauv(lua, 0, 1);
  lua_pushvalue(lua, 1);
  lua_setiuservalue(lua, -2, 1);
  push_named_metatable(lua, metered_type,
                       {{"__index", metered_read}, {"__newindex", metered_write}, {"__len", metered_length}});
  lua_setmetatable(lua, -2);
  lua_replace(lua, 1);
}

/// With a metatable, it may be of any length.
std::size_t length_of_first_argument(lua_State* lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  if (lua_getmetatable(lua, 1) == 0) return lua_rawlen(lua, 1);
  lua_pop(lua, 1);
  return SIZE_MAX;
}

int call_within_budget(lua_State* lua, std::size_t elements, std::size_t steps_each = 1) {
  elements > max_unmetered ? meter_first_argument(lua) : ResourceGuard::of(lua).spend(elements * steps_each);
  return call_original(lua);
}

/// With fewer arguments, it works on the end of the list alone.
template <int ArgumentsToLoop>
int linear(lua_State* lua) {
  return lua_gettop(lua) < ArgumentsToLoop ? call_original(lua)
                                           : call_within_budget(lua, length_of_first_argument(lua));
}

int sort(lua_State* lua) {
  // A comparison in Lua meets the hook.
  if (lua_isfunction(lua, 2) && lua_iscfunction(lua, 2) == 0) return call_original(lua);
  const std::size_t length = length_of_first_argument(lua);
  std::size_t weight = lua_isnoneornil(lua, 2) && length <= max_unmetered ? 0 : SIZE_MAX;
  for (std::size_t i = 1; i <= length && weight <= max_unmetered; ++i) {
    // These are compared by a metamethod.
    weight +=
        lua_rawgeti(lua, 1, static_cast<lua_Integer>(i)) >= LUA_TTABLE ? max_unmetered : steps_for(lua, -1);
    lua_pop(lua, 1);
  }
  return call_within_budget(lua, weight, 32);
}

int move(lua_State* lua) {
  // The library tells by this that the ranges may overlap.
  if (lua_rawequal(lua, 1, 5) != 0) lua_settop(lua, 4);
  meter_first_argument(lua);
  call_original(lua);
  if (luaL_testudata(lua, -1, metered_type) != nullptr) unwrap(lua, lua_gettop(lua));
  return 1;
}

}  // namespace

int open_table(lua_State* lua) {
  luaopen_table(lua);
  wrap_functions(
      lua,
      {{"concat", linear<1>}, {"insert", linear<3>}, {"remove", linear<2>}, {"sort", sort}, {"move", move}});
  return 1;
}

}  // namespace tidegate::script
