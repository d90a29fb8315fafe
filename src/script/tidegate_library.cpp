#include "libraries.hpp"
#include "read_only.hpp"
#include "request_context.hpp"
#include "tidegate/base/log.hpp"

namespace tidegate::script {

namespace {

int now(lua_State* lua) {
  lua_pushnumber(lua, static_cast<double>(wall_clock()) / 1e6);
  return 1;
}

int write_log(lua_State* lua) {
  constexpr int max_lines = 32;
  constexpr std::size_t max_size = 2048;
  std::string line;
  for (int i = 1, count = lua_gettop(lua); i <= count && line.size() < max_size; ++i) {
    luaL_tolstring(lua, i, nullptr);
    line.append(i > 1 ? " " : "").append(text_at(lua, -1).substr(0, max_size - line.size()));
    lua_pop(lua, 1);
  }
  RequestContext& context = RequestContext::of(lua);
  if (context.log_count == max_lines) return 0;
  ++context.log_count;
  if (context.simulation) {
    context.simulation->notes.push_back("logs " + printable(line));
  } else {
    log::info("{}{} (request {})", location_in(lua), line, context.exchange->request_id());
  }
  return 0;
}

int count(lua_State* lua) {
  const std::string_view name = name_argument(lua, 1);
  const lua_Integer amount = luaL_optinteger(lua, 2, 1);
  if (amount < 0) fail_argument(lua, 2, "a count only rises");
  const RequestContext& context = RequestContext::of(lua);
  if (!context.simulation) context.runner->stats->count(name, static_cast<std::uint64_t>(amount));
  return 0;
}

}  // namespace

int open_tidegate(lua_State* lua) {
  lua_newtable(lua);
  add_functions(lua, {{"now", now}, {"log", bound<write_log>}, {"count", bound<count>}});
  add_call_function(lua);
  add_text_functions(lua);
  for (const auto& [name, open] : {luaL_Reg{"json", open_json}, luaL_Reg{"shared", open_shared}}) {
    open(lua);
    make_read_only(lua);
    lua_setfield(lua, -2, name);
  }
  return 1;
}

}  // namespace tidegate::script
