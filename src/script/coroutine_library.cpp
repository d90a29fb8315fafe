#include "libraries.hpp"
#include "request_context.hpp"
#include "resource_guard.hpp"

namespace tidegate::script {

// A script's own coroutines run on its request's budget, and a wait in one of them suspends those around it.

namespace {

enum class Errors : lua_KContext { returned, raised };

/// Has the budget follow a coroutine while it runs.
int run_in(lua_State* lua, lua_State* coroutine, const auto& run) {
  ResourceGuard& guard = ResourceGuard::of(lua);
  // Each coroutine counts its instructions from zero, so many short ones would never meet the hook.
  guard.spend(Budget::max_hook_interval);
  guard.switch_to(coroutine);
  const int status = run();
  guard.switch_to(lua);
  if (guard.budget().exceeded) guard.enforce();
  return status;
}

int close_coroutine(lua_State* lua, lua_State* coroutine) {
  // Lua 5.4.4 counts nested C calls anew in each, and would run off the end of the stack.
  constexpr int max_depth = 4;
  int& depth = ResourceGuard::of(lua).budget().closing_depth;
  if (depth == max_depth) return luaL_error(lua, "coroutines close one another over %d deep", max_depth);
  return run_in(lua, coroutine, [&] {
    ++depth;
    const int status = close_thread(coroutine, lua);
    --depth;
    return status;
  });
}

bool is_running(lua_State* coroutine) {
  lua_Debug frame;
  return lua_status(coroutine) == LUA_OK && lua_getstack(coroutine, 0, &frame) != 0;
}

int report_error(lua_State* lua, Errors errors) {
  if (errors == Errors::raised) return lua_error(lua);
  lua_pushboolean(lua, 0);
  lua_insert(lua, -2);
  return 2;
}

/// The stack has the coroutine, and then its arguments.
int resume_first(lua_State* lua, int /*status*/, lua_KContext context) {
  const auto errors = static_cast<Errors>(context);
  lua_State* coroutine = lua_tothread(lua, 1);
  const int argument_count = lua_gettop(lua) - 1;
  const bool is_new = lua_status(coroutine) == LUA_OK && lua_gettop(coroutine) > 0;
  if (is_running(coroutine) || (!is_new && lua_status(coroutine) != LUA_YIELD)) {
    lua_pushstring(lua, is_running(coroutine) ? "cannot resume non-suspended coroutine"
                                              : "cannot resume dead coroutine");
    return report_error(lua, errors);
  }
  if (lua_checkstack(coroutine, argument_count) == 0) return luaL_error(lua, "too many arguments to resume");
  lua_xmove(lua, coroutine, argument_count);

  int result_count = 0;
  const int status =
      run_in(lua, coroutine, [&] { return lua_resume(coroutine, lua, argument_count, &result_count); });
  if (status != LUA_OK && status != LUA_YIELD) {
    if (errors == Errors::raised) close_coroutine(lua, coroutine);
    lua_xmove(coroutine, lua, 1);
    return report_error(lua, errors);
  }
  RequestContext& request = RequestContext::of(lua);
  if (request.wait != Wait::none) return request.suspend(lua, request.wait, resume_first, context);

  luaL_checkstack(lua, result_count + 1, "too many results to resume");
  if (errors == Errors::returned) lua_pushboolean(lua, 1);
  lua_xmove(coroutine, lua, result_count);
  return lua_gettop(lua) - 1;
}

int resume(lua_State* lua) {
  luaL_checktype(lua, 1, LUA_TTHREAD);
  return resume_first(lua, LUA_OK, static_cast<lua_KContext>(Errors::returned));
}

int resume_wrapped(lua_State* lua) {
  lua_pushvalue(lua, lua_upvalueindex(1));
  lua_insert(lua, 1);
  return resume_first(lua, LUA_OK, static_cast<lua_KContext>(Errors::raised));
}

int wrap(lua_State* lua) {
  luaL_checktype(lua, 1, LUA_TFUNCTION);
  lua_State* coroutine = lua_newthread(lua);
  lua_pushvalue(lua, 1);
  lua_xmove(lua, coroutine, 1);
  lua_pushcclosure(lua, resume_wrapped, 1);
  return 1;
}

int close(lua_State* lua) {
  luaL_checktype(lua, 1, LUA_TTHREAD);
  lua_State* coroutine = lua_tothread(lua, 1);
  if (is_running(coroutine)) return luaL_error(lua, "cannot close a running coroutine");
  if (close_coroutine(lua, coroutine) == LUA_OK) {
    lua_pushboolean(lua, 1);
    return 1;
  }
  lua_xmove(coroutine, lua, 1);
  return report_error(lua, Errors::returned);
}

}  // namespace

int open_coroutine(lua_State* lua) {
  luaopen_coroutine(lua);
  add_functions(lua, {{"resume", resume}, {"wrap", wrap}, {"close", close}});
  return 1;
}

}  // namespace tidegate::script
