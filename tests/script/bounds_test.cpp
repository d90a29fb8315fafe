#include "script/script_fixture.hpp"
#include "support/log_capture.hpp"

namespace tidegate::test {
namespace {

using testing::AnyOf;
using testing::HasSubstr;
using testing::StartsWith;

class ScriptBounds : public ScriptTest {
 protected:
  /// Each of them must fail for that reason, and leave the worker able to run the next.
  void expect_all_end(const std::vector<std::string>& mistakes, const testing::Matcher<std::string>& why,
                      std::string_view options, std::string_view rest = "") {
    for (const std::string& mistake : mistakes) {
      EXPECT_THAT(run("if request:query('bad') then local function spin() while true do end end " + mistake +
                          " end return 'fine'",
                      {.target = "/?bad"}, options, rest),
                  testing::AllOf(StartsWith("script.lua:1: "), why))
          << mistake;
      EXPECT_EQ(gateway.get().summary(), "200 fine") << mistake;
    }
  }
};

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
TEST_F(ScriptBounds, EndALoopWhateverSurroundsIt) {
  expect_all_end(
      {"spin()", "local function again() return again() end again()", "while true do pcall(spin) end",
       "while true do xpcall(spin, spin) end", "while true do xpcall(error, spin) end",
       "while true do coroutine.resume(coroutine.create(spin)) end",
       "while true do pcall(coroutine.wrap(spin)) end",
       "local function fan(n) if n > 0 then coroutine.wrap(fan)(n - 1) coroutine.wrap(fan)(n - 1) end end "
       "fan(90)",
       "while true do pcall(table.sort, {1, 2, 3}, spin) end",
       "table.sort({1, 2}, function() while true do xpcall(spin, spin) end end)",
       "('x'):gsub('.', function() while true do pcall(coroutine.wrap(spin)) end end)",
       "local x <close> = setmetatable({}, {__close = spin})",
       "pcall(function() local x <close> = setmetatable({}, {__close = spin}) table.sort({1, 2}, spin) end)",
       "coroutine.wrap(function() local x <close> = setmetatable({}, {__close = spin}) table.sort({1, 2}, "
       "spin) end)()",
       "local co = coroutine.create(function() local x <close> = setmetatable({}, {__close = spin}) "
       "coroutine.yield() end) coroutine.resume(co) coroutine.close(co)",
       "tostring(setmetatable({}, {__tostring = spin}))", "while true do load('return 1')() end",
       "load('while true do end')()", "while true do collectgarbage() end"},
      testing::ContainsRegex("used over its cpu of 20ms$"), "cpu: 20ms");
}

TEST_F(ScriptBounds, EndASlowLibraryCall) {
  const std::string endless = "setmetatable({}, {__len = function() return 1 << 30 end, __index = type})";
  expect_all_end({"('a'):rep(99):find(('a*'):rep(30) .. 'b')", "('a'):rep(99):match(('.-'):rep(30) .. 'b')",
                  "('a'):rep(60):gsub(('a?'):rep(60) .. ('a'):rep(60) .. 'b', '')",
                  "for _ in ('('):rep(1e6):gmatch('%b()') do end", "('a'):rep(1e6):find('(.*)%1b')",
                  "while true do pcall(string.find, ('a'):rep(99), ('a*'):rep(30) .. 'b') end",
                  "while true do string.rep('', 1 << 62) end", "table.move({}, 1, 1 << 62, 2)",
                  "table.insert(setmetatable({}, {__len = function() return 1 << 62 end}), 1, 1)",
                  "table.remove(setmetatable({}, {__len = function() return 1 << 62 end}), 1)",
                  "table.sort(" + endless + ")",
                  "local s, t = ('x'):rep(4e6), {} for i = 1, 9000 do t[i] = s end table.sort(t)",
                  "local a, b = ('x'):rep(8e6), ('x'):rep(8e6) while a == b do end",
                  "local s = ('x'):rep(4e6) while true do s:upper() end",
                  "local s = ('x'):rep(4e6) while true do tidegate.sha256(s) end",
                  "local t = {} for _ = 1, 60 do t = {t, t} end tidegate.json.encode(t)"},
                 HasSubstr("used over its cpu"), "cpu: 20ms");
  EXPECT_THAT(run("tidegate.match(('a'):rep(1e7), '(a{99}){9}b')", {}, "cpu: 1s"),
              HasSubstr("too long for this pattern"));
}

TEST_F(ScriptBounds, EndAScriptThatFillsTheMemory) {
  expect_all_end(
      {"local s = ('x'):rep(1 << 40)", "local s = ('xy'):rep(1 << 62, 'separator')",
       "local s = 'x' while true do s = s .. s end", "local t = {} while true do t[#t + 1] = {} end",
       "pcall(string.rep, 'x', 3 << 20)", "pcall(string.pack, 'c1000000000', '')",
       "pcall(function() local t = {} while true do t = {t} end end)",
       "coroutine.resume(coroutine.create(function() local t = {} while true do t = {t} end end))",
       "local function deeper() return 1 + deeper() end deeper()",
       "tidegate.json.decode('[' .. ('{},'):rep(2e5) .. '1]')",
       "local s, t = ('x'):rep(1e5), {} for i = 1, 1e4 do t[i] = s end tidegate.json.encode(t)"},
      HasSubstr("ran out of memory"), "cpu: 10s", "server: {workers: 1, lua_memory: 4MiB}");
  EXPECT_EQ(script_status().at("failures").at("memory"), 11);
}

TEST_F(ScriptBounds, EndEndlessRecursion) {
  expect_all_end({"local function deeper() return 1 + deeper() end deeper()",
                  "local function deeper() ('x'):gsub('.', deeper) end deeper()",
                  "local function deeper() coroutine.wrap(deeper)() end deeper()",
                  "local t = setmetatable({}, {}) getmetatable(t).__index = function(self, k) return self[k] "
                  "+ 1 end return t.x"},
                 AnyOf(HasSubstr("stack overflow"), HasSubstr("ran out of memory")), "cpu: 10s");
}

// NOLINTEND(bugprone-suspicious-missing-comma)

TEST_F(ScriptBounds, LetGarbageCostNoLaterRequest) {
  serve("function on_request() return {status = 200, body = #('x'):rep(1200000)} end", "cpu: 10s",
        "server: {workers: 1, lua_memory: 4MiB}");
  EXPECT_EQ(tally(gateway, 20), (Tally{{"200 1200000", 20}}));
}

TEST_F(ScriptBounds, LeaveRoomForSmallRequestsBesideOneThatHoldsAllItCan) {
  other.set_handler(held(gate));
  serve(R"(function on_request(r)
    if not r:query("hold") then return end
    local held = {}
    while collectgarbage("count") < 3550 do held = {held, ("x"):rep(1000)} end
    tidegate.call("other")
    while true do held = {held} end
  end)",
        "cpu: 10s", "server: {workers: 1, lua_memory: 4MiB}");
  Call holder = gateway.start({.target = "/?hold"});
  ASSERT_TRUE(other.await(1));
  EXPECT_EQ(tally(gateway, 200), (Tally{{"200", 200}}));
  gate.open();
  EXPECT_EQ(holder.reply().summary(), "500 script_error");
}

TEST_F(ScriptBounds, RecoverFromAModuleThatLeaks) {
  folder.write("leak.lua", "local all = {} return function() all[#all + 1] = ('x'):rep(300000) end");
  serve("on_request = require 'leak'", "cpu: 10s", "server: {workers: 1, lua_memory: 4MiB}");
  while (gateway.get().status == 200) {
  }
  EXPECT_EQ(tally(gateway, 5), (Tally{{"200", 5}}));
}

TEST_F(ScriptBounds, CountCpuOverAllWaits) {
  EXPECT_THAT(run("while true do for _ = 1, 3e5 do end tidegate.call('other') end", {}, "cpu: 3ms"),
              HasSubstr("used over its cpu of 3ms"));
}

TEST_F(ScriptBounds, GiveAModuleThatKeepsFailingItsAllowanceOnce) {
  folder.write("slow.lua", "while tidegate.shared.get('spin') do end");

  serve("function on_request() tidegate.shared.set('spin', true); require 'slow' end", "cpu: 20ms");
  for (const char* bound : {"cpu of 1s", "cpu of 20ms"}) {
    EXPECT_EQ(gateway.get().summary(), "500 script_error");
    EXPECT_THAT(last_failure(), HasSubstr(bound));
  }
}

TEST_F(ScriptBounds, EndCoroutinesThatCloseOneAnother) {
  EXPECT_THAT(run(R"(local last
    for _ = 1, 20000 do
      local before = last
      last = coroutine.create(function()
        local _ <close> = setmetatable({}, {__close = function() assert(coroutine.close(before)) end})
        coroutine.yield()
      end)
      coroutine.resume(last)
    end
    return coroutine.close(last))"),
              HasSubstr("close one another"));
}

TEST_F(ScriptBounds, KeepAModuleThroughAFaultThatIsNotItsOwn) {
  folder.write("counter.lua",
               "local n, ballast = 0, ('x'):rep(1200000) return function() n = n + 1 return n, ballast end");
  serve(
      "function on_request(r) if r:query('bad') then ('x'):rep(1e9) end return {status = 200, body = "
      "(require('counter')())} end",
      "cpu: 10s", "server: {workers: 1, lua_memory: 4MiB}");
  EXPECT_EQ(gateway.get().summary(), "200 1");
  EXPECT_EQ(gateway.get("/?bad").summary(), "500 script_error");
  EXPECT_EQ(gateway.get().summary(), "200 2");
}

using ScriptSandbox = ScriptTest;

TEST_F(ScriptSandbox, HasNoWayOut) {
  EXPECT_EQ(
      run("return io, os, debug, package, ffi, dofile, loadfile, string.dump, ('').dump, coroutine.running"),
      "nil nil nil nil nil nil nil nil nil nil");
  EXPECT_THAT(run(R"(return load("\27Lua", "", "b"))"), HasSubstr("attempt to load a binary chunk"));
  EXPECT_EQ(run("return load('return io, x', '', 't', {x = 1})()"), "nil 1");
  EXPECT_THAT(run("require('i' .. 'o')"), HasSubstr(R"(no module "io")"));
  EXPECT_THAT(run("require '../script'"), HasSubstr("no module"));
  EXPECT_THAT(run("setmetatable({}, {__gc = print})"), HasSubstr("__gc is not available"));
  EXPECT_THAT(run("collectgarbage('stop')"), HasSubstr("invalid option"));
  EXPECT_EQ(run("coroutine.yield()"), "script.lua:1: attempt to yield from outside a coroutine");
  EXPECT_THAT(run("error({})"), StartsWith("script.lua:1: raised a table as an error"));
  EXPECT_THAT(run("os.time()"), HasSubstr("there is tidegate.now()"));
  EXPECT_EQ(run(R"(error("a\nb", 0))"), R"(script.lua:1: a\x0ab)");
}

TEST_F(ScriptSandbox, KeepsOneRequestsValuesFromTheNext) {
  serve(R"(local count, list = 0, {}
    seen = {}
    function on_request(request)
      count = count + 1
      list[#list + 1] = 1
      seen[#seen + 1] = 1
      local before = tostring(global) .. tostring(_G.other) .. tostring(request.vars.x) .. tostring(load("return loaded")())
      global, _G.other, request.vars.x = 1, 1, 1
      load("loaded = 1")()
      return {status = 200, body = count .. #list .. #seen .. before}
    end)");
  EXPECT_EQ(tally(gateway, 3), (Tally{{"200 111nilnilnilnil", 3}}));
}

TEST_F(ScriptSandbox, RefusesChangesToWhatRequestsShare) {
  folder.write("sloppy.lua", "own = 1 return function() own = own + 1 end");
  for (const char* change : {"string.x = 1", "tidegate.json.encode = 1", "config.a = 2", "config.list[1] = 2",
                             "rawset(math, 'x', 1)", "table.insert(config.list, 2)", "require('sloppy')()"})
    EXPECT_THAT(run(change, {}, "config: {a: 1, list: [1]}"), HasSubstr("all requests share this table"))
        << change;
  EXPECT_EQ(run("return getmetatable(''), getmetatable(_G), getmetatable(string), getmetatable(request), "
                "getmetatable(tidegate.json.array()), (select(2, pairs(config))) == config"),
            "false false false false false true");
  folder.write("leaky.lua", "seen = {}");
  EXPECT_THAT(run("require 'leaky'"), HasSubstr(R"(makes the table "seen" a global)"));
  EXPECT_THAT(run("setmetatable(string, nil)"), HasSubstr("protected metatable"));
}

TEST_F(ScriptSandbox, RefusesAMessageThatAModuleHasKept) {
  folder.write("keep.lua", "return {}");
  serve(
      "local keep = require 'keep' function on_request(r) local old = keep.r or r; keep.r = r; "
      "old:header('A') end");
  EXPECT_EQ(gateway.get().status, 200);
  EXPECT_EQ(gateway.get().summary(), "500 script_error");
  EXPECT_THAT(last_failure(), HasSubstr("kept from another request"));
}

using ScriptFailures = ScriptTest;

TEST_F(ScriptFailures, AreLoggedWithTheirLineAndHiddenFromTheClient) {
  const LogCapture log;
  serve("function on_request()\n  error('boom')\nend");
  const Reply reply = gateway.get();
  EXPECT_EQ(reply.summary(), "500 script_error");
  EXPECT_THAT(reply.body, testing::Not(HasSubstr("boom")));
  EXPECT_THAT(gateway.access_log().at(0).at("error").as_string().c_str(),
              testing::EndsWith("script.lua:2: boom"));
  EXPECT_THAT(log.await("a script failed"), HasSubstr("script.lua:2: boom"));
  EXPECT_EQ(backend.count(), 0);
}

TEST_F(ScriptFailures, ShowNoSecret) {
  const std::string options = "config: {api_key: " + std::string(90, 's') + R"(, tokens: ["two\nlines"]})";
  EXPECT_EQ(run("error(config.api_key .. ' ' .. config.tokens[1])", {}, options),
            "script.lua:1: <hidden> <hidden>");
  EXPECT_THAT(run("request:set_path(config.api_key)", {}, options), HasSubstr(R"("<hidden>...")"));
  folder.write("script.lua", "error(config.api_key)");
  EXPECT_THAT(gateway.reload(config(options)).errors, testing::ElementsAre(testing::EndsWith(": <hidden>")));
}

TEST_F(ScriptFailures, CloseTheirVariablesWithinTheBudget) {
  const std::string closing =
      "local _ <close> = setmetatable({}, {__close = function() tidegate.shared.incr('n'); while true do end "
      "end}) ";
  EXPECT_EQ(run(closing + "error('boom')", {}, "cpu: 100ms"), "script.lua:1: boom");
  EXPECT_EQ(run("return tidegate.shared.get('n')"), "1");
}

TEST_F(ScriptFailures, LeaveNoTraceWhenAllowed) {
  serve(R"(function on_request(r)
    r:set_header("X-A", "new"); r:set_path("/new"); r:set_upstream("other"); r:set_consumer("x"); r:set_body(r:body() .. "!")
    error("boom")
  end)",
        "on_error: allow");
  EXPECT_EQ(gateway.post("/old", "body", {{"X-A", "old"}, {"ETag", "1"}}).summary(), "200 body");
  EXPECT_EQ(backend.last().target + backend.last().headers.get("X-A") + backend.last().headers.get("ETag"),
            "/oldold1");
  EXPECT_TRUE(gateway.access_log().at(0).at("consumer").is_null());
  EXPECT_THAT(gateway.access_log().at(0).at("script_error").as_string().c_str(), testing::EndsWith("boom"));

  serve(
      "function on_response(r) r.status = 204; r:set_header('X-A', 1); r:set_body(r:body() .. '!'); while "
      "true do end end",
      "cpu: 200ms, on_error: allow");
  const Reply reply = gateway.post("/", "body");
  EXPECT_EQ(reply.summary(), "200 body");
  EXPECT_FALSE(reply.headers.has("X-A"));
  EXPECT_EQ(script_status().at("failures"), (boost::json::value{{"error", 1}, {"cpu", 1}, {"memory", 0}}));
}

/// For the sanitizers: each function is left by an error, with each kind of argument and at each allocation.
TEST_F(ScriptFailures, AreRaisedFromEveryFunction) {
  const std::string functions = R"(
    local function functions_of(request, response)
      local found = {require, load, setmetatable, xpcall, next, rawget, rawset, rawlen, collectgarbage}
      for _, library in ipairs {tidegate, tidegate.json, tidegate.shared, tidegate.base64, string, table, coroutine} do
        for name, each in pairs(library) do
          if type(each) == "function" and name ~= "yield" then found[#found + 1] = each end
        end
      end
      for name in ("header headers set_header add_header remove_header body set_body query cookie param claim set_path "
                   .. "set_query set_upstream set_consumer log_field"):gmatch("%S+") do
        found[#found + 1] = function(...) return request[name](response or request, ...) end
      end
      return found
    end)";
  serve(functions + R"(
    local function try_all(request, response)
      local unprintable = setmetatable({}, {__tostring = error})
      local failing = 0
      local all = functions_of(request, response)
      for _, each in ipairs(all) do
        local values = {n = 12, nil, false, -1, 0 / 0, "", "other", "\0(%" .. ("x"):rep(99), {1, x = print}, unprintable, request, type, "sha1"}
        local errors = pcall(each) and 0 or 1
        for i = 1, values.n do for j = 1, values.n do for k = 1, values.n, 3 do
          if not pcall(each, values[i], values[j], values[k]) then errors = errors + 1 end
        end end end
        if errors > 0 then failing = failing + 1 end
      end
      return #all - failing
    end
    function on_request(request) sound = try_all(request) end
    function on_response(response, request) return {status = 200, body = sound .. " " .. try_all(request, response)} end)");
  // `now` and `isyieldable` aside, only `pack`, `headers` and `body` take anything.
  EXPECT_THAT(gateway.post("/", "body").summary(), testing::MatchesRegex("200 [2-5] [2-5]"));

  serve(functions + R"(
    function on_request(request)
      local all = functions_of(request)
      local each, text = all[tonumber(request:query("n")) % #all + 1], ("[1,"):rep(9) .. "2" .. ("]"):rep(9)
      local held = {}
      for _ = 1, 800 do held = {held, ("x"):rep(1000)} end
      while true do held = {held, pcall(each, text, text, text)} end
    end)",
        "cpu: 10s", "server: {workers: 1, lua_memory: 1MiB}");
  for (int i = 0; i < 80; ++i)
    EXPECT_EQ(gateway.get("/?n=" + std::to_string(i)).summary(), "500 script_error");
}

}  // namespace
}  // namespace tidegate::test
