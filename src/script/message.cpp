#include "message.hpp"

#include <algorithm>

#include "header_access.hpp"

namespace tidegate::script {

namespace {

/// Its address tells a message from other userdata, and finds the metatable in the registry.
constexpr char type_key = 0;

struct Handle {
  const char* type;
  std::uint64_t serial;
  bool is_response;
};

bool is_host(const Message& message, std::string_view name) {
  return !message.is_response && iequals(name, "Host");
}

std::string_view settable_name(lua_State* lua) {
  const std::string_view name = text_argument(lua, 2);
  if (const std::string problem = header_name_problem(name); !problem.empty()) fail_argument(lua, 2, problem);
  if (is_framing(name))
    fail_argument(lua, 2, fmt::format("{} belongs to the connection, and the gateway sets it", name));
  return name;
}

std::string_view value_argument(lua_State* lua) {
  const std::string_view value = trim(text_argument(lua, 3));
  if (const std::string problem = header_value_problem(value); !problem.empty())
    fail_argument(lua, 3, problem);
  return value;
}

void append(const Message& message, std::string_view name, std::string_view value) {
  require_head_room(message.context, message.headers(), name.size() + value.size());
  message.context.count_kept(name.size() + value.size());
  Arena& text = message.headers().text;
  message.headers().add_borrowed(text.keep(name), text.keep(value));
}

void erase(const Message& message, std::string_view name) {
  message.is_response ? message.headers().remove(name)
                      : http::remove_with_lookalikes(message.headers(), name);
}

int header(lua_State* lua) {
  const Message message = Message::self(lua);
  const std::string_view name = text_argument(lua, 2);
  return is_host(message, name) ? push(lua, message.exchange().request.host)
                                : push_header(lua, message.headers(), name);
}

int headers(lua_State* lua) {
  const Message message = Message::self(lua);
  push_headers(lua, message.headers());
  if (message.is_response) return 1;
  // HTTP/2 has it apart from the headers.
  push(lua, message.exchange().request.host);
  lua_setfield(lua, -2, "host");
  return 1;
}

int set_header(lua_State* lua) {
  const Message message = Message::changeable_self(lua);
  const std::string_view name = settable_name(lua);
  const std::string_view value = value_argument(lua);
  if (is_host(message, name)) {
    if (!is_valid_host(value)) fail_argument(lua, 3, in_quotes(value) + " is not a host");
    message.context.count_kept(value.size());
    message.exchange().request.set_host(value);
    return 0;
  }
  erase(message, name);
  append(message, name, value);
  return 0;
}

int add_header(lua_State* lua) {
  const Message message = Message::changeable_self(lua);
  const std::string_view name = settable_name(lua);
  if (is_host(message, name)) fail_argument(lua, 2, "a request has one Host, which set_header changes");
  append(message, name, value_argument(lua));
  return 0;
}

int remove_header(lua_State* lua) {
  const Message message = Message::changeable_self(lua);
  const std::string_view name = settable_name(lua);
  if (is_host(message, name)) fail_argument(lua, 2, "a request has one Host, which set_header changes");
  erase(message, name);
  return 0;
}

KnownBody& body_of(const Message& message) {
  return message.is_response ? message.context.response_body : message.context.request_body;
}

bool is_upgraded(const Message& message) {
  return message.is_response && message.exchange().response.status == 101;
}

int push_body(lua_State* lua) {
  const std::optional<std::string>& text = body_of(Message::self(lua)).text;
  return push(lua, text ? std::string_view(*text) : "");
}

int body(lua_State* lua) {
  const Message message = Message::self(lua);
  const RequestContext& context = message.context;
  if (body_of(message).text) return push_body(lua);
  if (!message.is_response && context.phase == Phase::response)
    fail("the request's body has been sent; read it in on_request first");

  const http::Exchange& exchange = message.exchange();
  // A simulated reply stands for one whose body nobody knows.
  const bool has_body =
      message.is_response ? exchange.response.body || context.simulation : exchange.request.body != nullptr;
  if (has_body && !is_upgraded(message))
    return message.context.suspend(lua, message.is_response ? Wait::response_body : Wait::request_body,
                                   bound_continuation<push_body>);
  body_of(message).text.emplace();
  return push(lua, "");
}

int set_body(lua_State* lua) {
  const Message message = Message::changeable_self(lua);
  const std::string_view text = text_argument(lua, 2);
  if (is_upgraded(message) || (!message.is_response && message.exchange().request.tunnel != nullptr))
    fail("an upgrade, such as to a WebSocket, has no body to set");
  body_of(message).text = text;
  body_of(message).is_replaced = true;
  // They describe the old body.
  for (const char* name : {"Content-Encoding", "Content-Range", "Content-MD5", "Content-Digest",
                           "Repr-Digest", "Digest", "ETag"})
    message.headers().remove(name);
  return 0;
}

bool push_response_field(lua_State* lua, const http::Exchange& exchange, std::string_view name) {
  if (name == "status") {
    lua_pushinteger(lua, exchange.response.status);
  } else if (name == "reason") {
    push_or_nil(lua, unless_empty(http::info(exchange.failure.reason).name));
  }
  return name == "status" || name == "reason";
}

std::string_view name_of(const Message& message) {
  return message.is_response ? "response" : "request";
}

/// Its upvalues are the methods of a request, and those of a response.
int read_field(lua_State* lua) {
  // Only a message has this metamethod.
  const bool is_response = static_cast<const Handle*>(lua_touserdata(lua, 1))->is_response;
  lua_pushvalue(lua, 2);
  if (lua_rawget(lua, lua_upvalueindex(is_response ? 2 : 1)) != LUA_TNIL) return 1;

  const Message message = Message::self(lua);
  const std::string_view name = text_at(lua, 2);
  if (!(is_response ? push_response_field(lua, message.exchange(), name)
                    : push_request_field(lua, message.context, name)))
    fail("a {} has no {}", name_of(message), in_quotes(name));
  return 1;
}

int write_field(lua_State* lua) {
  const Message message = Message::self(lua);
  const std::string_view name = text_at(lua, 2);
  if (!message.is_response || name != "status")
    fail("{} of a {} cannot be set; use one of its methods, or request.vars", in_quotes(name),
         name_of(message));
  if (is_upgraded(message)) fail("the status of an upgrade cannot be set; return a reply in its place");
  message.exchange().response.status = checked_status(lua, 3);
  return 0;
}

void push_common_methods(lua_State* lua) {
  lua_newtable(lua);
  add_functions(lua, {{"header", bound<header>},
                      {"headers", bound<headers>},
                      {"set_header", bound<set_header>},
                      {"add_header", bound<add_header>},
                      {"remove_header", bound<remove_header>},
                      {"body", bound<body>},
                      {"set_body", bound<set_body>}});
}

}  // namespace

Message Message::self(lua_State* lua) {
  // A look-up of the type by its name would be a tenth of a small script's cost.
  const auto* handle = static_cast<const Handle*>(lua_touserdata(lua, 1));
  if (handle == nullptr || lua_rawlen(lua, 1) != sizeof(Handle) || handle->type != &type_key)
    fail("a method is called with a colon, as in request:header(name)");
  RequestContext& context = RequestContext::of(lua);
  if (handle->serial != context.serial) fail("this message was kept from another request");
  return {context, handle->is_response};
}

Message Message::changeable_self(lua_State* lua) {
  const Message message = self(lua);
  if (!message.is_response && message.context.phase == Phase::response)
    fail("the request has been sent, so it cannot be changed in on_response");
  return message;
}

void register_message_type(lua_State* lua) {
  push_named_metatable(lua, "message", {{"__newindex", bound<write_field>}});
  push_common_methods(lua);
  add_request_methods(lua);
  push_common_methods(lua);
  lua_pushcclosure(lua, bound<read_field>, 2);
  lua_setfield(lua, -2, "__index");
  lua_rawsetp(lua, LUA_REGISTRYINDEX, &type_key);
}

void push_message(lua_State* lua, bool is_response) {
  // A request's user value is its `vars`.
  *static_cast<Handle*>(lua_newuserdatauv(lua, sizeof(Handle), 1)) = {
      &type_key, RequestContext::of(lua).serial, is_response};
  lua_rawgetp(lua, LUA_REGISTRYINDEX, &type_key);
  lua_setmetatable(lua, -2);
}

}  // namespace tidegate::script
