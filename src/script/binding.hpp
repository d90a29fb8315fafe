#pragma once

#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

namespace tidegate::script {

// Lua is linked as C++, so its errors and yields are exceptions, and run destructors on their way.
// Debian 13 gives that library C++ names, which the `extern "C"` of lua.hpp would hide.

/// Throws what `bound` turns into a Lua error.
template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Lua would catch any other exception too, and lose its message.
template <int (*Function)(lua_State*)>
int bound(lua_State* lua) {
  try {
    return Function(lua);
  } catch (const std::exception& error) {
    return luaL_error(lua, "%s", error.what());
  }
}

/// For a function that goes on after a yield.
template <int (*Function)(lua_State*)>
int bound_continuation(lua_State* lua, int /*status*/, lua_KContext /*context*/) {
  return bound<Function>(lua);
}

/// As in: bad argument #2 to 'set_header' (why).
[[noreturn]] void fail_argument(lua_State* lua, int index, const std::string& why);

/// Of a string, or of a number, which it turns into a string. Otherwise it is empty.
inline std::string_view text_at(lua_State* lua, int index) {
  std::size_t size = 0;
  const char* text = lua_tolstring(lua, index, &size);
  return {text, size};
}

inline std::string_view text_argument(lua_State* lua, int index) {
  std::size_t size = 0;
  const char* text = luaL_checklstring(lua, index, &size);
  return {text, size};
}

/// For the name of a log field or a count.
std::string_view name_argument(lua_State* lua, int index);

/// Returns 1, the number of results.
inline int push(lua_State* lua, std::string_view text) {
  lua_pushlstring(lua, text.data(), text.size());
  return 1;
}

/// Nil for nothing.
inline int push_or_nil(lua_State* lua, std::optional<std::string_view> text) {
  if (text) return push(lua, *text);
  lua_pushnil(lua);
  return 1;
}

/// Text of a script's, for a message: in quotes, escaped, and cut short.
std::string in_quotes(std::string_view text);

/// Adds them to the table on top of the stack.
void add_functions(lua_State* lua, std::initializer_list<luaL_Reg> functions);
/// Replaces functions of the table on top of the stack by ones that can `call_original`.
void wrap_functions(lua_State* lua, std::initializer_list<luaL_Reg> wrappers);
/// In the wrapper's own frame, so that errors name the function.
inline int call_original(lua_State* lua) {
  return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

/// Pushes a new metatable that scripts can neither read nor replace.
void push_hidden_metatable(lua_State* lua, std::initializer_list<luaL_Reg> metamethods = {});
/// The same, but made once and then found by its name, which messages give as the value's type.
void push_named_metatable(lua_State* lua, const char* name, std::initializer_list<luaL_Reg> metamethods = {});

/// Runs the `__close` handlers of a thread that has failed or is suspended, and gives the status.
inline int close_thread(lua_State* thread, [[maybe_unused]] lua_State* from) {
#if LUA_VERSION_RELEASE_NUM >= 50406
  return lua_closethread(thread, from);
#else
  return lua_resetthread(thread);
#endif
}

/// The file and line of the innermost Lua function, as in "verify.lua:3: ", or empty text.
std::string location_in(lua_State* thread);

}  // namespace tidegate::script
