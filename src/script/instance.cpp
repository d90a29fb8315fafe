#include "instance.hpp"

#include <algorithm>

#include "libraries.hpp"
#include "read_only.hpp"
#include "request_context.hpp"
#include "resource_guard.hpp"

namespace tidegate::script {

namespace {

enum Slot { function_slot = 1, globals_metatable_slot, modules_slot, tried_modules_slot };

/// For what a state does once for a script: it is not the doing of the request that happens to come first.
/// Only what succeeds is free, or a loop could fail at it for ever.
void run_outside_budget(lua_State* lua, const auto& work) {
  // What has passed the check of its config must not fail on a busier core.
  const Duration allowance = RequestContext::of(lua).exchange == nullptr ? 250ms : 1s;
  struct Extension {
    ~Extension() {
      budget.max_cpu = max_cpu;
      budget.cpu.forget_estimate();
    }
    Budget& budget;
    Duration max_cpu;
  };

  ResourceGuard& guard = ResourceGuard::of(lua);
  guard.enforce();
  Budget& budget = guard.budget();
  const Duration before = budget.cpu.read();
  const Extension extension{budget, budget.max_cpu};
  budget.max_cpu = std::max(budget.max_cpu, allowance);
  work();
  budget.cpu.refund(budget.cpu.read() - before);
}

struct ConfigPusher {
  void operator()(const ConfigValue::Map& map) const {
    luaL_checkstack(lua, 8, nullptr);
    lua_createtable(lua, 0, static_cast<int>(map.size()));
    for (const auto& [key, value] : map) {
      if (std::holds_alternative<std::monostate>(value.content)) continue;
      push(lua, key);
      std::visit(*this, value.content);
      lua_rawset(lua, -3);
    }
    make_read_only(lua);
  }
  void operator()(const ConfigValue::List& list) const {
    luaL_checkstack(lua, 8, nullptr);
    lua_createtable(lua, static_cast<int>(list.size()), 0);
    mark_as_array(lua);
    for (lua_Integer index = 0; const ConfigValue& value : list) {
      std::visit(*this, value.content);
      lua_rawseti(lua, -2, ++index);
    }
    make_read_only(lua);
  }
  void operator()(const std::string& text) const { push(lua, text); }
  void operator()(std::int64_t number) const { lua_pushinteger(lua, number); }
  void operator()(double number) const { lua_pushnumber(lua, number); }
  void operator()(bool truth) const { lua_pushboolean(lua, truth ? 1 : 0); }
  void operator()(std::monostate /*null*/) const { push_json_null(lua); }

  lua_State* lua;
};

void push_function(lua_State* lua, std::string_view bytecode) {
  if (luaL_loadbufferx(lua, bytecode.data(), bytecode.size(), "", "b") != LUA_OK) lua_error(lua);
}

void push_globals(lua_State* lua, int instance) {
  instance = lua_absindex(lua, instance);
  lua_createtable(lua, 0, 2);
  lua_rawgeti(lua, instance, globals_metatable_slot);
  lua_setmetatable(lua, -2);
}

/// What is in such a table could still be changed, and so pass from one request to the next.
void refuse_global_tables(lua_State* lua, int globals, const std::string& module) {
  for (lua_pushnil(lua); lua_next(lua, globals) != 0; lua_pop(lua, 1)) {
    const std::string_view name = lua_type(lua, -2) == LUA_TSTRING ? text_at(lua, -2) : "";
    if (lua_istable(lua, -1) && name != "_G" && !see_through(lua, -1))
      fail("the module {} makes the table {} a global, which all requests would share; make it local",
           in_quotes(module), in_quotes(name));
  }
}

/// Pushes what the module returns. It sets globals of its own, and only while it loads.
void run_module(lua_State* lua, int instance, const std::string& name, std::string_view bytecode) {
  push_globals(lua, instance);
  const int globals = lua_gettop(lua);
  lua_newtable(lua);
  const int view = lua_gettop(lua);
  lua_pushvalue(lua, view);
  lua_setfield(lua, globals, "_G");
  push_hidden_metatable(lua);
  for (const char* access : {"__index", "__newindex"}) {
    lua_pushvalue(lua, globals);
    lua_setfield(lua, -2, access);
  }
  lua_setmetatable(lua, view);

  push_function(lua, bytecode);
  lua_pushvalue(lua, view);
  lua_setupvalue(lua, -2, 1);
  push(lua, name);
  lua_call(lua, 1, 1);
  refuse_global_tables(lua, globals, name);
  lua_pushvalue(lua, globals);
  make_view_of(lua, view);
}

/// A module that keeps failing must not take the whole allowance from each request.
bool claim_allowance(lua_State* lua, int instance, const std::string& module) {
  constexpr Duration pause = 10s;
  const Duration now = Clock::now().time_since_epoch();
  lua_rawgeti(lua, instance, tried_modules_slot);
  const bool is_due =
      lua_getfield(lua, -1, module.c_str()) == LUA_TNIL || now >= Duration(lua_tointeger(lua, -1)) + pause;
  if (is_due) {
    lua_pushinteger(lua, now.count());
    lua_setfield(lua, -3, module.c_str());
  }
  lua_pop(lua, 2);
  return is_due;
}

/// Its upvalue is the instance.
int require(lua_State* lua) {
  const std::string_view name = text_argument(lua, 1);
  lua_settop(lua, 1);
  lua_rawgeti(lua, lua_upvalueindex(1), modules_slot);
  lua_pushvalue(lua, 1);
  if (lua_rawget(lua, 2) != LUA_TNIL) return 1;

  RequestContext& request = RequestContext::of(lua);
  const auto& modules = request.runner->script->modules;
  const auto found = modules.find(name);
  if (found == modules.end())
    fail(
        "no module {} was loaded: it must be a file beside the script, and be named in full, as in require "
        "\"lib.name\" for lib/name.lua",
        in_quotes(name));
  if (std::ranges::count(request.loading_modules, name) > 0)
    fail("the module {} requires itself", in_quotes(name));

  request.loading_modules.push_back(name);
  const auto pop = [](RequestContext* each) { each->loading_modules.pop_back(); };
  const std::unique_ptr<RequestContext, decltype(pop)> on_return(&request, pop);
  const auto run = [&] { run_module(lua, lua_upvalueindex(1), found->first, found->second); };
  claim_allowance(lua, lua_upvalueindex(1), found->first) ? run_outside_budget(lua, run) : run();
  if (lua_isnil(lua, -1)) lua_pushboolean(lua, 1);
  lua_pushvalue(lua, 1);
  lua_pushvalue(lua, -2);
  lua_rawset(lua, 2);
  return 1;
}

/// A copy of the state's, so that a global is one step away.
void push_inherited_globals(lua_State* lua, int instance, const Script& script) {
  lua_newtable(lua);
  lua_pushglobaltable(lua);
  for (lua_pushnil(lua); lua_next(lua, -2) != 0;) {
    lua_pushvalue(lua, -2);
    lua_insert(lua, -2);
    lua_rawset(lua, -5);
  }
  lua_pop(lua, 1);
  ConfigValue::Format::absent(script.config) ? ConfigPusher{lua}(ConfigValue::Map())
                                             : std::visit(ConfigPusher{lua}, script.config.content);
  lua_setfield(lua, -2, "config");
  lua_pushvalue(lua, instance);
  lua_pushcclosure(lua, bound<require>, 1);
  lua_setfield(lua, -2, "require");
}

}  // namespace

void push_new_instance(lua_State* lua, const Script& script) {
  run_outside_budget(lua, [&] {
    lua_newtable(lua);
    const int instance = lua_gettop(lua);
    push_function(lua, script.bytecode);
    lua_rawseti(lua, instance, function_slot);
    for (const Slot slot : {modules_slot, tried_modules_slot}) {
      lua_newtable(lua);
      lua_rawseti(lua, instance, slot);
    }
    push_hidden_metatable(lua);
    push_inherited_globals(lua, instance, script);
    lua_setfield(lua, -2, "__index");
    lua_rawseti(lua, instance, globals_metatable_slot);
  });
}

void run_top_level(lua_State* lua, const Script& script) {
  push_globals(lua, -1);
  if (script.mentions_globals) {
    lua_pushvalue(lua, -1);
    lua_setfield(lua, -2, "_G");
  }
  lua_rawgeti(lua, -2, function_slot);
  lua_pushvalue(lua, -2);
  lua_call(lua, 1, 0);
  lua_remove(lua, -2);
}

}  // namespace tidegate::script
