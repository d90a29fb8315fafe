#include "request_context.hpp"

#include "interpreter.hpp"

namespace tidegate::script {

RequestContext& RequestContext::of(lua_State* lua) {
  return Interpreter::of(lua).running();
}

int RequestContext::suspend(lua_State* lua, Wait awaited, lua_KFunction continuation, lua_KContext context) {
  if (lua_isyieldable(lua) == 0) {
    wait = Wait::none;
    return luaL_error(
        lua, "cannot wait for a body or a call here, at a top level or in a callback of sort or gsub");
  }
  wait = awaited;
  return lua_yieldk(lua, 0, context, continuation);
}

void RequestContext::count_kept(std::size_t size) {
  // Each piece also takes an entry in some list.
  kept += size + 32;
  const std::size_t max = 16 * environment().max_header_size;
  if (kept > max) fail("the script has set over {} bytes of headers, paths and fields", max);
}

const NamedUpstream& RequestContext::upstream_argument(lua_State* lua, int index) const {
  const std::string_view name = text_argument(lua, index);
  const auto found = environment().upstreams.find(name);
  if (found == environment().upstreams.end())
    fail_argument(lua, index, "no upstream is named " + in_quotes(name));
  return found->second;
}

}  // namespace tidegate::script
