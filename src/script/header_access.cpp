#include "header_access.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "read_only.hpp"
#include "resource_guard.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::script {

namespace {

bool is_set_cookie(std::string_view name) {
  return iequals(name, "Set-Cookie");
}

int find_in_lower_case(lua_State* lua) {
  if (lua_type(lua, 2) != LUA_TSTRING) return 0;
  push(lua, lowercase(text_at(lua, 2)));
  lua_rawget(lua, 1);
  return 1;
}

std::string described(lua_State* lua, int index) {
  if (lua_type(lua, index) == LUA_TSTRING) return in_quotes(text_at(lua, index));
  if (lua_type(lua, index) == LUA_TNUMBER) return fmt::format("{}", lua_tonumber(lua, index));
  return lua_isnil(lua, index) ? "nil" : fmt::format("a {}", luaL_typename(lua, index));
}

}  // namespace

std::string header_name_problem(std::string_view name) {
  return http::is_token(name) ? "" : in_quotes(name) + " is not a header's name";
}

std::string header_value_problem(std::string_view value) {
  return http::is_field_value(value)
             ? ""
             : "a header's value cannot have a line break or another control character";
}

bool is_framing(std::string_view name) {
  return (http::set_of(http::field_of(name)) & http::framing_fields) != 0;
}

bool is_valid_host(std::string_view host) {
  constexpr std::size_t max_size = 300;
  return !host.empty() && host.size() <= max_size && http::is_authority(host);
}

void require_head_room(const RequestContext& request, const http::Headers& headers, std::size_t more) {
  constexpr std::size_t punctuation = 4;
  for (const http::Header& header : headers) more += header.name.size() + header.value.size() + punctuation;
  const std::size_t max = request.environment().max_header_size;
  if (more > max) fail("the head would pass server.max_header_size, {} bytes", max);
}

int push_header(lua_State* lua, const http::Headers& headers, std::string_view name) {
  std::optional<std::string_view> first;
  // Headers::joined would keep its text until the exchange ends, once for each time that a script asks.
  std::string rest;
  for (const http::Header& header : headers) {
    if (!iequals(header.name, name)) continue;
    if (!first) {
      first = header.value;
    } else if (!is_set_cookie(name)) {
      rest.append(header.field == http::Field::cookie ? "; " : ", ").append(header.value);
    }
  }
  return rest.empty() ? push_or_nil(lua, first) : push(lua, rest.insert(0, first.value()));
}

int push_headers(lua_State* lua, const http::Headers& headers) {
  lua_createtable(lua, 0, static_cast<int>(headers.size()));
  const int table = lua_gettop(lua);
  for (const http::Header& header : headers) {
    const std::string name = lowercase(header.name);
    if (is_set_cookie(name)) {
      luaL_getsubtable(lua, table, name.c_str());
      push(lua, header.value);
      lua_rawseti(lua, -2, static_cast<lua_Integer>(lua_rawlen(lua, -2)) + 1);
    } else if (lua_getfield(lua, table, name.c_str()) == LUA_TNIL) {
      ResourceGuard::of(lua).spend(headers.size());
      push_header(lua, headers, name);
      lua_setfield(lua, table, name.c_str());
    }
    lua_settop(lua, table);
  }
  push_named_metatable(lua, "headers", {{"__index", bound<find_in_lower_case>}});
  lua_setmetatable(lua, table);
  return 1;
}

int checked_status(lua_State* lua, int index) {
  const lua_Integer status = lua_type(lua, index) == LUA_TNUMBER ? lua_tointeger(lua, index) : 0;
  if (status < 200 || status > 599)
    fail("a status is a number from 200 to 599, not {}", described(lua, index));
  return static_cast<int>(status);
}

MessageTable::MessageTable(lua_State* lua, int index, std::string_view what,
                           std::initializer_list<std::string_view> keys)
    : lua_(lua), index_(lua_absindex(lua, index)), what_(what) {
  if (!lua_istable(lua, index_))
    fail("{} is a table of {}, not {}", what, fmt::join(keys, ", "), described(lua, index_));
  see_through(lua, index_);
  for (lua_pushnil(lua); lua_next(lua, index_) != 0; lua_pop(lua, 1)) {
    if (lua_type(lua, -2) != LUA_TSTRING || std::ranges::count(keys, text_at(lua, -2)) == 0)
      fail("{} has the unknown key {}; it takes {}", what, described(lua, -2), fmt::join(keys, ", "));
  }
}

std::optional<std::string_view> MessageTable::text(const char* key) const {
  if (lua_getfield(lua_, index_, key) == LUA_TNIL) return std::nullopt;
  if (lua_isstring(lua_, -1) == 0) fail("the {} of {} is text, not {}", key, what_, described(lua_, -1));
  return text_at(lua_, -1);
}

int MessageTable::status() const {
  lua_getfield(lua_, index_, "status");
  return checked_status(lua_, -1);
}

void MessageTable::add_headers_to(http::Headers& headers) const {
  if (lua_getfield(lua_, index_, "headers") == LUA_TNIL) return;
  const int table = lua_gettop(lua_);
  if (!lua_istable(lua_, table)) fail("the headers of {} are a table, not {}", what_, described(lua_, table));
  see_through(lua_, table);
  for (lua_pushnil(lua_); lua_next(lua_, table) != 0; lua_pop(lua_, 1)) {
    if (lua_type(lua_, -2) != LUA_TSTRING)
      fail("the headers of {} go by name, not by {}", what_, described(lua_, -2));
    const std::string_view name = text_at(lua_, -2);
    if (const std::string problem = header_name_problem(name); !problem.empty()) fail("{}", problem);
    if (is_framing(name)) continue;
    if (!lua_istable(lua_, -1)) {
      add_header_on_top(name, headers);
      continue;
    }
    see_through(lua_, -1);
    for (lua_Integer i = 1; lua_rawgeti(lua_, -1, i) != LUA_TNIL; ++i, lua_pop(lua_, 1))
      add_header_on_top(name, headers);
    lua_pop(lua_, 1);
  }
}

void MessageTable::add_header_on_top(std::string_view name, http::Headers& headers) const {
  if (lua_isstring(lua_, -1) == 0)
    fail("the header {} is text, or a list of that, not {}", name, described(lua_, -1));
  const std::string_view value = trim(text_at(lua_, -1));
  if (const std::string problem = header_value_problem(value); !problem.empty())
    fail("{}: {}", name, problem);
  ResourceGuard::of(lua_).spend(headers.size());
  require_head_room(RequestContext::of(lua_), headers, name.size() + value.size());
  headers.add(name, value);
}

}  // namespace tidegate::script
