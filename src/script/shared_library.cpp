#include <cmath>

#include "libraries.hpp"
#include "request_context.hpp"

namespace tidegate::script {

namespace {

using Value = SharedStore::Value;

std::string_view key_argument(lua_State* lua) {
  constexpr std::size_t max_size = 4096;
  const std::string_view key = text_argument(lua, 1);
  if (key.size() > max_size)
    fail_argument(lua, 1, fmt::format("a key is {} bytes at most; use its sha256", max_size));
  return key;
}

SharedStore& store_for(lua_State* lua, std::string_view key) {
  const RequestContext& context = RequestContext::of(lua);
  SharedStore& real = *context.environment().shared;
  if (!context.simulation) return real;
  Simulation& simulation = *context.simulation;
  if (simulation.copied_keys.emplace(key).second) {
    if (std::optional<Value> value = real.get(key, Clock::now()))
      simulation.shared.set(key, std::move(*value), never, Clock::now());
  }
  return simulation.shared;
}

Time expiry_argument(lua_State* lua, Time now) {
  constexpr double max_seconds = 10 * 366 * 24 * 3600.0;
  if (lua_isnoneornil(lua, 3)) return never;
  const double seconds = luaL_checknumber(lua, 3);
  if (std::isnan(seconds) || seconds <= 0 || seconds > max_seconds)
    fail_argument(lua, 3, "a lifetime is a number of seconds above 0, and ten years at most");
  return now + std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

Value number_argument(lua_State* lua) {
  if (lua_isinteger(lua, 2) != 0) return std::int64_t{lua_tointeger(lua, 2)};
  return luaL_checknumber(lua, 2);
}

Value value_argument(lua_State* lua) {
  if (lua_isboolean(lua, 2)) return lua_toboolean(lua, 2) != 0;
  if (lua_type(lua, 2) == LUA_TNUMBER) return number_argument(lua);
  luaL_argexpected(lua, lua_type(lua, 2) == LUA_TSTRING, 2, "string, number, boolean or nil");
  return std::string(text_at(lua, 2));
}

int push_value(lua_State* lua, const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    push(lua, *text);
  } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    lua_pushinteger(lua, *integer);
  } else if (const auto* number = std::get_if<double>(&value)) {
    lua_pushnumber(lua, *number);
  } else {
    lua_pushboolean(lua, std::get<bool>(value) ? 1 : 0);
  }
  return 1;
}

int get(lua_State* lua) {
  const std::string_view key = key_argument(lua);
  const std::optional<Value> value = store_for(lua, key).get(key, Clock::now());
  return value ? push_value(lua, *value) : push_or_nil(lua, {});
}

int set(lua_State* lua) {
  const std::string_view key = key_argument(lua);
  luaL_checkany(lua, 2);
  const Time now = Clock::now();
  const Time expires = expiry_argument(lua, now);
  SharedStore& store = store_for(lua, key);
  if (lua_isnil(lua, 2)) {
    store.erase(key);
  } else if (!store.set(key, value_argument(lua), expires, now)) {
    lua_pushnil(lua);
    return 1 + push(lua, "too_large");
  }
  return push_value(lua, true);
}

int incr(lua_State* lua) {
  const std::string_view key = key_argument(lua);
  const Value amount = lua_isnoneornil(lua, 2) ? Value(std::int64_t{1}) : number_argument(lua);
  const Time now = Clock::now();
  const Time expires = expiry_argument(lua, now);
  const std::optional<Value> sum = store_for(lua, key).increment(key, amount, expires, now);
  if (!sum) fail_argument(lua, 1, "its value is not a number");
  return push_value(lua, *sum);
}

}  // namespace

int open_shared(lua_State* lua) {
  lua_newtable(lua);
  add_functions(lua, {{"get", bound<get>}, {"set", bound<set>}, {"incr", bound<incr>}});
  return 1;
}

}  // namespace tidegate::script
