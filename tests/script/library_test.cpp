#include <bit>
#include <cmath>
#include <random>
#include <sstream>

#include <fmt/ranges.h>
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include "script/script_fixture.hpp"
#include "support/log_capture.hpp"
#include "tidegate/net/openssl.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

class ScriptLibraries : public ScriptTest {
 protected:
  /// The statements must return the same text here as in a plain Lua state.
  void expect_as_in_plain_lua(const std::string& statements) {
    const net::Owned<lua_State, lua_close> lua(luaL_newstate());
    luaL_openlibs(lua.get());
    ASSERT_EQ(luaL_dostring(lua.get(), statements.c_str()), 0) << lua_tostring(lua.get(), -1);
    std::istringstream wanted(std::string(lua_tostring(lua.get(), -1), lua_rawlen(lua.get(), -1)));
    std::istringstream got(run(statements));
    int count = 0;
    for (std::string line, other_line; std::getline(wanted, line);
         ++count) {  // NOLINT(readability-isolate-declaration)
      std::getline(got, other_line);
      ASSERT_EQ(other_line, line);
    }
    EXPECT_GT(count, 1);
  }

  /// `note` adds a line with what a function gives, or that it fails.
  const std::string recorder = R"(
    local lines, seed = {}, 42
    local function pick(list) seed = (seed * 1103515245 + 12345) % (1 << 31) return list[(seed >> 8) % #list + 1] end
    local function note(label, ...)
      local results = table.pack(pcall(...))
      for i = 1, results.n do results[i] = ("%q"):format(results[1] and results[i]) end
      lines[#lines + 1] = ("%q "):format(label) .. (results[1] == "true" and table.concat(results, " ") or "fails")
    end)";
};

TEST_F(ScriptLibraries, MatchPatternsAsLuaDoes) {
  expect_as_in_plain_lua(recorder + R"lua(
    local pieces = {"a", "b", "a", ".", "%a", "%d", "%s", "%W", "%p", "%z", "%.", "[ab]", "[^a]", "[a-c]", "[%d-]", "[]]", "[a-]", "*", "+", "-", "?", "*",
                    "(", ")", "(a*)", "(.)", "()", "^", "$", "%b()", "%baa", "%f[%w]", "%f[^%w]", "%f", "%b", "%1", "%2", "%0", "%", "[", "]", "\0", "\200"}
    local letters = {"a", "a", "b", "c", "1", " ", "(", ")", "-", "]", ".", "^", "\0", "\200"}
    local function text(list)
      local made = ""
      for _ = 1, pick {0, 1, 2, 2, 3, 3, 4, 6} * (list == letters and 2 or 1) do made = made .. pick(list) end
      return made
    end
    local function all(...)
      local found = {}
      for one, two in string.gmatch(...) do found[#found + 1] = one .. ":" .. tostring(two) end
      return table.concat(found, ",")
    end
    for _ = 1, 3000 do
      local subject, pattern, start = text(letters), text(pieces), pick {1, 1, 1, 2, -2, 0, -99, 9, 99}
      local label = subject .. " ~ " .. pattern .. " @ " .. start
      note(label, string.find, subject, pattern, start, pick {false, false, true})
      note(label, string.match, subject, pattern, start)
      note(label, all, subject, pattern, start)
      note(label, string.gsub, subject, pattern,
           pick {"<%0>", "%1", "%2%%", "%", "%x", 7, "", {a = "A", b = false, c = {}, [1] = 1}, function(_, two) return two end}, pick {99, 99, 1, 0})
    end
    return table.concat(lines, "\n"))lua");
}

TEST_F(ScriptLibraries, WorkOnLongListsAndCoroutinesAsLuaDoes) {
  expect_as_in_plain_lua(recorder + R"lua(
    for _, length in ipairs {5, 20000} do
      local list = {}
      for i = 1, length do list[i] = i * 7919 % 1009 end
      note("insert", table.insert, list, 2, 5)
      note("insert past the end", table.insert, list, length + 9, 5)
      note("remove", table.remove, list, 1)
      note("move", function() return table.move(list, 1, 3, 2) == list, table.move(list, 1, 3, 3, list) == list, #table.move(list, 1, 3, 1, {}) end)
      note("concat", table.concat, list, ",", 1, 5)
      note("sort", table.sort, list)
      note("sort by a C function", table.sort, list, math.ult)
      note("sorted", table.concat, list, ",", length - 4)
    end
    for _, count in ipairs {-1, 0, 1, 2, 5, 1000} do note("rep", string.rep, "ab", count, pick {"", "-"}) end
    local closed = 0
    local function body(a)
      local guard <close> = setmetatable({}, {__close = function() closed = closed + 1 end})
      error(coroutine.yield(a, 2), 0)
    end
    local one, two, wrapped = coroutine.create(body), coroutine.create(body), coroutine.wrap(body)
    for i = 1, 3 do note("resume", coroutine.resume, one, "x" .. i) note("wrap", wrapped, i) note("closed", tostring, closed) end
    note("close", coroutine.close, one)
    note("close", function() coroutine.resume(two) return coroutine.close(two), coroutine.status(two), closed end)
    note("itself", function() local co; co = coroutine.create(function() return coroutine.resume(co) end) return coroutine.resume(co) end)
    note("xpcall", xpcall, error, string.upper, "x")
    return table.concat(lines, "\n"))lua");
}

TEST_F(ScriptLibraries, HashEncodeAndMatch) {
  // From RFC 4231 and RFC 2202.
  EXPECT_EQ(run("return tidegate.hex(tidegate.hmac('sha256', 'Jefe', 'what do ya want for nothing?')), "
                "tidegate.hex(tidegate.hmac('sha1', 'Jefe', 'what do ya want for nothing?')), "
                "#tidegate.hmac('sha512', '', '')"),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843 "
            "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79 64");
  EXPECT_EQ(run("return tidegate.hex(tidegate.sha256('abc'))"),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(run("local b = tidegate.base64; return b('a'), b.encode('ab'), b.decode('YQ'), b.decode('!'), "
                "tidegate.escape('a/ b')"),
            "YQ== YWI= a nil a%2F%20b");
  EXPECT_EQ(run("return tidegate.equal('a', 'a'), tidegate.equal('a', 'b'), tidegate.equal('a', '')"),
            "true false false");
  EXPECT_EQ(run("return tidegate.match('v12', [[\\d+]]), tidegate.match('a', 'b'), tidegate.match('k=v', "
                "'(?i)(K)=(.)')"),
            "12 nil k v");
  EXPECT_EQ(run("return tidegate.match(('x'):rep(9e5) .. ' k=v ', [[\\b(k)=(v)\\b]])", {}, "cpu: 1s"), "k v");
  EXPECT_THAT(
      run("tidegate.match(('x='):rep(4e6), '(.*)=(.*)=(.*)=(.*)=(.*)=(.*)=(.*)=(.*)=(.*)=(.*)=(.*)=(.*)')",
          {}, "cpu: 1s"),
      HasSubstr("too long for this pattern"));
  EXPECT_THAT(run("tidegate.match('', '(')"), HasSubstr("bad argument #2 to 'match' (missing )"));
  EXPECT_THAT(run("tidegate.hmac('md4', '', '')"), HasSubstr("invalid option 'md4'"));
  EXPECT_NEAR(std::stod(run("return tidegate.now()")), static_cast<double>(time(nullptr)), 600);
}

TEST_F(ScriptLibraries, LogAndCountWithinBounds) {
  const LogCapture log;
  run(R"(for i = 1, 99 do print("line", i, "a\nb") end for i = 1, 300 do tidegate.count("c" .. i, 2) end)",
      {.headers = {{"X-Request-Id", "id-1"}}});
  EXPECT_THAT(log.await("line 32 "),
              testing::AllOf(HasSubstr("script.lua:1: line 32 a"), testing::EndsWith("(request id-1)")));
  EXPECT_FALSE(log.contains("line 33 "));
  EXPECT_EQ(script_status().at("counts").at("c256"), 2);
  EXPECT_EQ(script_status().at("counts").at("other"), 88);
}

TEST_F(ScriptLibraries, ShareValuesOfEachType) {
  EXPECT_EQ(run("local s = tidegate.shared; s.set('a', 'text'); s.set('b', false); s.set('c', 1.5); "
                "s.set('d', 1); s.set('d', nil)"
                "return s.get('a'), s.get('b'), s.incr('c'), s.get('d'), s.incr('e', 5, 60), s.incr('e'), "
                "s.set('f', ('x'):rep(2e6))"),
            "text false 2.5 nil 5 6 nil too_large");
  EXPECT_THAT(run("tidegate.shared.incr('a')"), HasSubstr("not a number"));
  EXPECT_THAT(run("tidegate.shared.set('a', {})"), HasSubstr("string, number, boolean or nil expected"));
  EXPECT_THAT(run("tidegate.shared.set('a', 1, 0)"), HasSubstr("a lifetime is"));
  run("tidegate.shared.set('brief', 1, 0.01)");
  EXPECT_TRUE(eventually([&] { return run("return tidegate.shared.get('brief')") == "nil"; }));
}

TEST_F(ScriptLibraries, GiveTheConfigWithItsTypes) {
  EXPECT_EQ(
      run("local n = 0; for _ in pairs(config) do n = n + 1 end\n"
          "return tidegate.json.encode(config), n, #config.l, next(config.m), table.concat(config.l, '', 1, "
          "2)",
          {},
          R"(config: {i: -5, f: 1.5, b: true, q: "5", code: 007, v: 1.2.3, e: "${TIDEGATE_UNSET:-5}", no: ~, l: [a, 1, ~], m: {k: []}})"),
      R"({"b":true,"code":"007","e":"5","f":1.5,"i":-5,"l":["a",1,null],"m":{"k":[]},"q":"5","v":"1.2.3"} 9 3 k a1)");
}

class ScriptJson : public ScriptTest {
 protected:
  void SetUp() override {
    serve(
        "function on_request(r) return {status = 200, body = "
        "tidegate.json.encode(tidegate.json.decode(r:body()))} end",
        "cpu: 10s, max_body: 4MiB");
  }

  std::string round_trip(const std::string& text) const {
    const Reply reply = gateway.post("/", text);
    return reply.status == 200 ? reply.body : last_failure();
  }

  /// In the form that the encoder writes: no spaces, names in order, and the shortest digits.
  std::string random_json(int depth) {
    switch (random_() % (depth == 0 ? 6 : 9)) {
      case 0:
        return std::array{"null", "true", "false", "[]", "{}", "0", "-0.0", "1.0"}[random_() % 8];
      case 1:
        return std::to_string(static_cast<std::int64_t>(random_()));
      case 2:
        return std::to_string(random_());
      case 3:
        return random_double();
      case 4:
      case 5:
        return random_string();
      default:
        return random_container(depth, random_() % 2 == 0);
    }
  }

 private:
  std::string random_double() {
    const auto number = std::bit_cast<double>(random_());
    const std::string digits = std::isfinite(number) ? fmt::format("{}", number) : "0.1";
    return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
  }

  std::string random_string() {
    std::string text = "\"";
    for (auto count = random_() % 6; count > 0; --count)
      text += std::array{"a", "1", " ", "\\\"", "\\\\", "\\u0000", "/", "é", "€", "😀"}[random_() % 10];
    return text + "\"";
  }

  std::string random_container(int depth, bool is_object) {
    std::string text;
    for (std::uint64_t i = 0, count = random_() % 6; i < count; ++i)
      text += (i > 0 ? "," : "") + (is_object ? fmt::format("\"{}\":", i) : "") + random_json(depth - 1);
    return is_object ? "{" + text + "}" : "[" + text + "]";
  }

  std::mt19937_64 random_{18};
};

TEST_F(ScriptJson, SurvivesARoundTrip) {
  for (int batch = 0; batch < 100; ++batch) {
    std::string text = random_json(5);
    for (int i = 0; i < batch % 20; ++i) text = fmt::format("[{},{}]", text, random_json(5));
    ASSERT_EQ(round_trip(text), text);
  }
  for (const char* text : {"9223372036854775807", "-9223372036854775808", "18446744073709551615",
                           "[123456789012345678901234567890]", "[1e999]", "5e-324"})
    EXPECT_EQ(round_trip(text), text);
  EXPECT_EQ(round_trip("\xef\xbb\xbf { \"b\" : \"\\u00e9\\ud83d\\ude00\", \"a\":[ ] }\r\n"),
            R"({"a":[],"b":"é😀"})");
  const std::string escapes =
      "\"" + fmt::format("{}", fmt::join(std::vector<std::string>(9000, "\\\\a"), "")) + "\"";
  EXPECT_TRUE(round_trip(escapes) == escapes);
}

TEST_F(ScriptJson, RefusesWhatIsNotJson) {
  for (const char* text : {"", "{", "[1,]", "1 2", "NaN", "{'a':1}", "\"\xff\""})
    EXPECT_THAT(round_trip(text), testing::StartsWith("script.lua:1: not JSON: ")) << text;
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(round_trip(nested(200)), nested(200));
  EXPECT_EQ(round_trip(nested(1'000'000)), "script.lua:1: the JSON is nested over 200 deep");
}

TEST_F(ScriptJson, EncodesTablesOrSaysWhyNot) {
  EXPECT_EQ(run("local j = tidegate.json; local emptied = j.decode('[1]'); table.remove(emptied)\n"
                "return j.encode({{}, j.array(), emptied, j.null, '\\255'}), j.decode('{\"a\":null}').a == "
                "j.null, j.decode('18446744073709551615')"),
            "[{},[],[],null,\"\\ufffd\"] true 18446744073709551615");
  for (const auto& [value, why] : std::vector<std::pair<std::string, std::string>>{
           {"{1, nil, 3}", "hole at 2"},
           {"{1, a = 2}", "cannot also have"},
           {"{[true] = 1}", "boolean as a key"},
           {"print", "a function"},
           {"1 / 0", "inf"},
           {"(function() local t = {} t.t = t return t end)()", "holds itself"}})
    EXPECT_THAT(run("tidegate.json.encode(" + value + ")"), HasSubstr(why));
}

}  // namespace
}  // namespace tidegate::test
