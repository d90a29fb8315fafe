#include <algorithm>
#include <cmath>

#include "header_access.hpp"
#include "log_fields.hpp"
#include "message.hpp"
#include "resource_guard.hpp"
#include "target_access.hpp"
#include "tidegate/auth/consumers.hpp"
#include "tidegate/base/json_writer.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/telemetry/request_record.hpp"
#include "tidegate/telemetry/script_fields.hpp"

namespace tidegate::script {

namespace {

Message request_of(lua_State* lua, Message message) {
  if (message.is_response) fail_argument(lua, 1, "request expected, got response");
  return message;
}

const http::Exchange& exchange_of(lua_State* lua) {
  return request_of(lua, Message::self(lua)).exchange();
}

RequestContext& changeable_request(lua_State* lua) {
  return request_of(lua, Message::changeable_self(lua)).context;
}

/// For text that goes into the head, before any work is spent on it.
std::string_view head_text_argument(lua_State* lua, int index) {
  const std::string_view text = text_argument(lua, index);
  const std::size_t max = RequestContext::of(lua).environment().max_header_size;
  if (text.size() > max) fail_argument(lua, index, fmt::format("over {} bytes", max));
  ResourceGuard::of(lua).spend(text.size());
  return text;
}

int query(lua_State* lua) {
  const std::string_view text = exchange_of(lua).request.query();
  ResourceGuard::of(lua).spend(text.size());
  Arena scratch;
  return push_or_nil(lua, http::query_value(text, text_argument(lua, 2), scratch));
}

int cookie(lua_State* lua) {
  const http::Exchange& exchange = exchange_of(lua);
  return push_or_nil(lua, http::cookie_value(exchange.request.headers, text_argument(lua, 2)));
}

int param(lua_State* lua) {
  const http::Exchange& exchange = exchange_of(lua);
  const std::optional<std::string_view> raw = http::find_in(exchange.params, text_argument(lua, 2));
  Arena scratch;
  return push_or_nil(lua, raw ? http::percent_decode(*raw, scratch) : raw);
}

int claim(lua_State* lua) {
  const http::Claims* claims = exchange_of(lua).info.caller.claims;
  const std::string_view name = text_argument(lua, 2);
  return push_or_nil(lua, claims != nullptr ? http::find_in(claims->texts, name) : std::nullopt);
}

void set_target(RequestContext& context, std::string_view path, std::string_view query) {
  http::Request& request = context.exchange->request;
  const std::string target = fmt::format("{}{}{}", path, query.empty() ? "" : "?", query);
  require_head_room(context, request.headers, target.size());
  request.target = context.keep(target);
}

int set_path(lua_State* lua) {
  RequestContext& context = changeable_request(lua);
  const http::Request& request = context.exchange->request;
  set_target(context, checked_path(head_text_argument(lua, 2)), request.query());
  context.new_path = request.path();
  return 0;
}

/// The query with one parameter set, or removed.
std::string edited_query(lua_State* lua, std::string_view target) {
  const std::string_view name = head_text_argument(lua, 2);
  if (name.empty()) fail_argument(lua, 2, "a parameter needs a name");
  ResourceGuard::of(lua).spend(target.size());
  Arena scratch;
  std::string rest(
      http::Request{.target = http::replace_query_value(target, name, std::nullopt, scratch)}.query());
  if (lua_isnil(lua, 3)) return rest;
  return fmt::format("{}{}{}={}", rest, rest.empty() ? "" : "&", http::percent_encode(name),
                     http::percent_encode(head_text_argument(lua, 3)));
}

std::string whole_query(lua_State* lua) {
  const std::string_view text = head_text_argument(lua, 2);
  if (!text.empty() && !contains(text, "=")) fail_argument(lua, 3, "value or nil expected");
  return checked_query(text);
}

int set_query(lua_State* lua) {
  RequestContext& context = changeable_request(lua);
  const http::Request& request = context.exchange->request;
  const std::string text = lua_gettop(lua) > 2 ? edited_query(lua, request.target)
                           : lua_istable(lua, 2)
                               ? query_of_table(lua, 2, context.environment().max_header_size)
                               : whole_query(lua);
  set_target(context, request.path(), text);
  return 0;
}

int set_upstream(lua_State* lua) {
  const RequestContext& context = changeable_request(lua);
  context.exchange->attach<UpstreamChoice>().upstream = &context.upstream_argument(lua, 2);
  return 0;
}

std::string_view caller_text_argument(lua_State* lua, int index) {
  constexpr std::size_t max_size = 256;
  const std::string_view text = text_argument(lua, index);
  if (text.empty() || text.size() > max_size || !http::is_field_value(text))
    fail_argument(lua, index, fmt::format("it takes 1 to {} bytes, with no control character", max_size));
  return text;
}

int set_consumer(lua_State* lua) {
  RequestContext& context = changeable_request(lua);
  const std::string_view name = caller_text_argument(lua, 2);
  const auth::Consumer* listed = context.environment().consumers->by_name(name);
  http::Caller found = listed != nullptr ? listed->caller() : http::Caller{context.keep(name)};
  if (!lua_isnoneornil(lua, 3)) found.plan = context.keep(caller_text_argument(lua, 3));
  context.exchange->info.caller.replace_with(found);
  return 0;
}

std::string log_value_argument(lua_State* lua) {
  // A client may have chosen the text, and must not be able to fail the script by its length.
  constexpr std::size_t max_size = 1024;
  std::string text;
  JsonWriter json(text);
  if (lua_isnil(lua, 3)) {
    json.null();
  } else if (lua_isboolean(lua, 3)) {
    json.value(lua_toboolean(lua, 3) != 0);
  } else if (lua_isinteger(lua, 3) != 0) {
    json.value(lua_tointeger(lua, 3));
  } else if (lua_type(lua, 3) == LUA_TNUMBER && std::isfinite(lua_tonumber(lua, 3))) {
    json.value(lua_tonumber(lua, 3));
  } else {
    json.value(text_argument(lua, 3).substr(0, max_size));
  }
  return text;
}

int log_field(lua_State* lua) {
  constexpr std::size_t max_fields = 32;
  RequestContext& context = request_of(lua, Message::self(lua)).context;
  const std::string_view name = name_argument(lua, 2);
  if (is_reserved_log_field(name))
    fail_argument(lua, 2, fmt::format("the access log has a field {} of its own", in_quotes(name)));
  const std::string value = log_value_argument(lua);
  context.count_kept(name.size() + value.size());
  if (telemetry::set_script_field(*context.exchange, name, value) > max_fields) {
    telemetry::RequestRecord::of(*context.exchange).script_fields->pop_back();
    fail("a request may have {} log fields", max_fields);
  }
  return 0;
}

void push_vars(lua_State* lua) {
  if (lua_getiuservalue(lua, 1, 1) != LUA_TNIL) return;
  lua_newtable(lua);
  lua_pushvalue(lua, -1);
  lua_setiuservalue(lua, 1, 1);
}

}  // namespace

void add_request_methods(lua_State* lua) {
  add_functions(lua, {{"query", bound<query>},
                      {"cookie", bound<cookie>},
                      {"param", bound<param>},
                      {"claim", bound<claim>},
                      {"set_path", bound<set_path>},
                      {"set_query", bound<set_query>},
                      {"set_upstream", bound<set_upstream>},
                      {"set_consumer", bound<set_consumer>},
                      {"log_field", bound<log_field>}});
}

bool push_request_field(lua_State* lua, const RequestContext& request, std::string_view name) {
  http::Exchange& exchange = *request.exchange;
  const http::RequestInfo& info = exchange.info;
  Arena scratch;
  const auto give = [&](std::string_view text) { return push_or_nil(lua, unless_empty(text)) == 1; };
  if (name == "method") return give(exchange.request.method);
  if (name == "path") return give(request.new_path.empty() ? info.path : request.new_path);
  if (name == "target") return give(exchange.request.target);
  if (name == "host") return push(lua, http::host_name(info.host, scratch)) == 1;
  if (name == "client") return give(info.client_text);
  if (name == "route") return give(telemetry::RequestRecord::of(exchange).route);
  if (name == "consumer") return give(info.caller.consumer);
  if (name == "plan") return give(info.caller.plan);
  if (name == "id") return give(exchange.request_id());
  if (name == "vars") push_vars(lua);
  return name == "vars";
}

}  // namespace tidegate::script
