#include "binding.hpp"

#include <algorithm>

#include "tidegate/base/text.hpp"

namespace tidegate::script {

void fail_argument(lua_State* lua, int index, const std::string& why) {
  luaL_argerror(lua, index, why.c_str());
  throw std::logic_error("luaL_argerror returned");
}

std::string_view name_argument(lua_State* lua, int index) {
  constexpr std::size_t max_size = 64;
  const std::string_view name = text_argument(lua, index);
  if (name.empty() || name.size() > max_size || !std::ranges::all_of(name, [](char c) {
        return is_alnum(c) || contains("_-.:/", {&c, 1});
      }))
    fail_argument(
        lua, index,
        fmt::format("a name is 1 to {} letters, digits and _-.:/, not {}", max_size, in_quotes(name)));
  return name;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t max_size = 64;
  return fmt::format("\"{}{}\"", printable(text.substr(0, max_size)), text.size() > max_size ? "..." : "");
}

void add_functions(lua_State* lua, std::initializer_list<luaL_Reg> functions) {
  for (const auto& [name, function] : functions) {
    lua_pushcfunction(lua, function);
    lua_setfield(lua, -2, name);
  }
}

void wrap_functions(lua_State* lua, std::initializer_list<luaL_Reg> wrappers) {
  for (const auto& [name, wrapper] : wrappers) {
    lua_getfield(lua, -1, name);
    lua_pushcclosure(lua, wrapper, 1);
    lua_setfield(lua, -2, name);
  }
}

void push_hidden_metatable(lua_State* lua, std::initializer_list<luaL_Reg> metamethods) {
  lua_newtable(lua);
  add_functions(lua, metamethods);
  lua_pushboolean(lua, 0);
  lua_setfield(lua, -2, "__metatable");
}

void push_named_metatable(lua_State* lua, const char* name, std::initializer_list<luaL_Reg> metamethods) {
  if (luaL_getmetatable(lua, name) != LUA_TNIL) return;
  lua_pop(lua, 1);
  // It is registered last, since any step may run out of memory.
  push_hidden_metatable(lua, metamethods);
  lua_pushstring(lua, name);
  lua_setfield(lua, -2, "__name");
  lua_pushvalue(lua, -1);
  lua_setfield(lua, LUA_REGISTRYINDEX, name);
}

std::string location_in(lua_State* thread) {
  lua_Debug frame;
  for (int level = 0; lua_getstack(thread, level, &frame) != 0; ++level) {
    lua_getinfo(thread, "Sl", &frame);
    // Text that `load` has compiled is in no file.
    if (frame.currentline > 0 && frame.source[0] == '@')
      return fmt::format("{}:{}: ", frame.short_src, frame.currentline);
  }
  return {};
}

}  // namespace tidegate::script
