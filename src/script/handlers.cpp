#include "handlers.hpp"

#include <vector>

#include "header_access.hpp"
#include "instance.hpp"
#include "interpreter.hpp"
#include "message.hpp"
#include "tidegate/config/edit_distance.hpp"

namespace tidegate::script {

namespace {

enum StackIndex { globals = 1, request, handler, result };

void push_globals(lua_State* lua) {
  const std::shared_ptr<const Script>& script = RequestContext::of(lua).runner->script;
  Interpreter::of(lua).push_instance(lua, script);
  run_top_level(lua, *script);
}

/// Returns whether the script has it.
bool push_handler(lua_State* lua, const char* name) {
  lua_pushstring(lua, name);
  const int type = lua_rawget(lua, globals);
  if (type != LUA_TNIL && type != LUA_TFUNCTION)
    fail("{}: {} is a {}, not a function", RequestContext::of(lua).runner->name, name,
         luaL_typename(lua, -1));
  return type != LUA_TNIL;
}

void take_reply(lua_State* lua, RequestContext& context) {
  try {
    const MessageTable table(lua, result, "a reply", {"status", "headers", "body"});
    auto reply = std::make_unique<Reply>();
    reply->status = table.status();
    table.add_headers_to(reply->headers);
    reply->body = table.text("body").value_or("");
    context.reply = std::move(reply);
  } catch (const std::exception& error) {
    // The handler has returned, so the nearest line is its first.
    lua_Debug function;
    lua_pushvalue(lua, handler);
    lua_getinfo(lua, ">S", &function);
    fail("{}:{}: {}", function.short_src, function.linedefined, error.what());
  }
}

/// Those that only a handler requires. It gives warnings, since the handler may expect a failure.
std::vector<std::string> load_all_modules(lua_State* lua, const RequestContext& context) {
  std::vector<std::string> warnings;
  lua_getmetatable(lua, globals);
  lua_getfield(lua, -1, "__index");
  for (const auto& [name, bytecode] : context.runner->script->modules) {
    lua_getfield(lua, -1, "require");
    push(lua, name);
    if (lua_pcall(lua, 1, 1, 0) != LUA_OK)
      warnings.push_back(context.runner->script->without_secrets(
          fmt::format("a module fails to load: {}", printable(text_at(lua, -1)))));
    lua_pop(lua, 1);
  }
  return warnings;
}

/// Its Content-Range would be that of other bytes.
void refuse_replaced_part(const RequestContext& context) {
  const http::Response& response = context.exchange->response;
  if (context.response_body.is_replaced && response.status == 206 && !response.headers.find("Content-Range"))
    fail("{}: set_body on a 206 needs a new Content-Range or status; or remove Range in on_request",
         context.runner->name);
}

int after_handler(lua_State* lua) {
  RequestContext& context = RequestContext::of(lua);
  lua_isnoneornil(lua, result) ? refuse_replaced_part(context) : take_reply(lua, context);
  lua_settop(lua, request);
  context.has_response_handler = context.phase == Phase::request && push_handler(lua, "on_response");
  lua_settop(lua, request);
  return request;
}

int call_handler(lua_State* lua, Phase phase) {
  RequestContext::of(lua).phase = phase;
  const bool is_response = phase == Phase::response;
  if (push_handler(lua, is_response ? "on_response" : "on_request")) {
    lua_pushvalue(lua, handler);
    if (is_response) push_message(lua, true);
    lua_pushvalue(lua, request);
    lua_callk(lua, is_response ? 2 : 1, 1, 0, bound_continuation<after_handler>);
  }
  return after_handler(lua);
}

}  // namespace

int run_request_handler(lua_State* lua) {
  push_globals(lua);
  push_message(lua, false);
  return call_handler(lua, Phase::request);
}

int run_response_handler(lua_State* lua) {
  return call_handler(lua, Phase::response);
}

int check_handlers(lua_State* lua) {
  // The first run also loads the modules, which is done once.
  push_globals(lua);
  lua_settop(lua, 0);
  const Budget& budget = ResourceGuard::of(lua).budget();
  const std::size_t allocated_before = budget.allocated;
  push_globals(lua);
  const std::size_t allocated = budget.allocated - allocated_before;

  const RequestContext& context = RequestContext::of(lua);
  const std::string& script = context.runner->name;
  const bool has_request_handler = push_handler(lua, "on_request");
  if (!push_handler(lua, "on_response") && !has_request_handler)
    fail("{} defines neither on_request nor on_response, which must be global functions", script);

  std::vector<std::string> warnings = load_all_modules(lua, context);
  constexpr std::size_t heavy = 32 * 1024;
  if (allocated > heavy)
    warnings.push_back(fmt::format(
        "the top level of {} builds {} KiB anew for each request; move that into a module, or into config",
        script, allocated / 1024));
  for (lua_pushnil(lua); lua_next(lua, globals) != 0; lua_pop(lua, 1)) {
    const std::string_view name = lua_type(lua, -2) == LUA_TSTRING ? text_at(lua, -2) : "";
    for (const std::string_view meant : {"on_request", "on_response"}) {
      if (name != meant && config::edit_distance(name, meant) <= 2)
        warnings.push_back(fmt::format("{} defines {}, which the gateway never calls; did you mean \"{}\"?",
                                       script, in_quotes(name), meant));
    }
  }
  context.simulation->notes = std::move(warnings);
  return 0;
}

}  // namespace tidegate::script
