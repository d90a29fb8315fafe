#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "tidegate/http/whole_body.hpp"
#include "tidegate/net/openssl.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"
#include "tidegate/script/runner.hpp"

namespace tidegate::test {

namespace {

/// Its input is a pattern, a replacement and a subject, each after a line feed.
constexpr std::string_view describe_matches = R"lua(
  function describe_matches(input)
    local pattern, replacement, subject = input:match("^([^\n]*)\n?([^\n]*)\n?(.*)")
    local lines = {}
    local function note(ok, ...)
      lines[#lines + 1] = ok and ("%q "):rep(select("#", ...)):format(...) or "fails"
    end
    note(pcall(string.find, subject, pattern))
    note(pcall(string.match, subject, pattern, 2))
    note(pcall(string.gsub, subject, pattern, replacement, 8))
    note(pcall(function() for one, two in subject:gmatch(pattern) do note(true, one, two) end end))
    return table.concat(lines, "\n")
  end
)lua";

constexpr std::string_view handler = R"lua(
  function on_request(request)
    local input, json = request:body(), tidegate.json
    local ok, text = pcall(function() return json.encode(json.decode(input)) end)
    if ok and not pcall(json.decode, text) then return {status = 422} end
    pcall(json.encode, input)
    return {status = 200, body = describe_matches(input)}
  end
)lua";

std::string in_plain_lua(std::string_view input) {
  const net::Owned<lua_State, lua_close> state(luaL_newstate());
  lua_State* lua = state.get();
  luaL_openlibs(lua);
  require(luaL_dostring(lua, std::string(describe_matches).c_str()) == 0, "the script loads");
  lua_getglobal(lua, "describe_matches");
  lua_pushlstring(lua, input.data(), input.size());
  require(lua_pcall(lua, 1, 1, 0) == LUA_OK, "the script runs");
  return {lua_tostring(lua, -1), lua_rawlen(lua, -1)};
}

}  // namespace

void fuzz_lua(std::string_view input) {
  static const script::Runner runner = [] {
    config::Reader reader(config::Document{}, config::Secrets::all_missing);
    const script::Script::Source source{"fuzz.lua", std::string(describe_matches).append(handler)};
    return script::Runner{.script = std::make_shared<script::Script>(source, script::ConfigValue{}, reader),
                          .environment = std::make_shared<script::Environment>(script::Environment{
                              64 << 20, 64 << 10, std::make_shared<script::SharedStore>(0)}),
                          .stats = std::make_shared<script::Stats>(),
                          .options = {.cpu = 100ms}};
  }();
  worker().call([&] {
    const proxy::SimulatedExchange exchange;
    exchange->request.method = "POST";
    http::set_request_body(*exchange, std::string(input));
    std::vector<std::string> notes;
    runner.simulate_request(*exchange, notes);
    require(exchange->response.status != 422, "what is encoded can be decoded");
    // Where the budget has run out, Lua's own matcher might take hours.
    if (exchange->response.status != 200) return;
    net::Callback nobody([] {});
    const http::Piece reply = exchange->response.body->peek(nobody);
    require(!reply.is_last() || reply.bytes == in_plain_lua(input), "patterns match as they do in Lua");
  });
}

}  // namespace tidegate::test
