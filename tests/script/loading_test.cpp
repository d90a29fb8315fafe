#include <fstream>

#include <boost/json.hpp>

#include "script/script_fixture.hpp"
#include "support/config_folder.hpp"
#include "tidegate/net/worker.hpp"
#include "tidegate/review/test_runner.hpp"

namespace tidegate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class ScriptLoading : public testing::Test {
 protected:
  std::string with_script(std::string_view script, std::string_view options = "",
                          std::string_view rest = "") const {
    std::ofstream(folder.path() / "a.lua", std::ios::binary) << script;
    return yaml(R"(
      upstreams: {app: {endpoints: ["192.0.2.1:80"]}}
      routes: [{name: all, upstream: app, filters: [{lua: {file: a.lua, $1}}]}]
      )",
                options) +
           "\n" + std::string(rest);
  }

  const std::string handler = " function on_request() end";
  ConfigFolder folder;
};

TEST_F(ScriptLoading, GivesTheFileAndLineOfAnError) {
  EXPECT_THAT(folder.errors(with_script("\n\nfunction on_request( end")),
              AllOf(HasSubstr("main.yaml:2:"), HasSubstr(" a.lua:3: ")));
  EXPECT_THAT(folder.errors(with_script("\nlocal x = config.a.b" + handler)),
              HasSubstr(" a.lua:2: attempt to index"));
  EXPECT_THAT(folder.errors(with_script("while true do end")), HasSubstr(" a.lua:1: used over its cpu"));
  EXPECT_THAT(folder.errors(with_script("tidegate.call('app')" + handler)),
              HasSubstr("belongs in on_request"));
  EXPECT_THAT(folder.errors(with_script("local" + handler)), HasSubstr("defines neither"));
  EXPECT_THAT(folder.errors(with_script("on_request = 1")), HasSubstr("on_request is a number"));
  EXPECT_THAT(folder.errors(with_script("\x1bLua")), HasSubstr("binary chunk"));
  EXPECT_THAT(folder.errors(with_script({"\xff\xfex\0", 4})), HasSubstr("save it as UTF-8"));
  EXPECT_THAT(folder.errors("filters: [{lua: 'function on_request() end'}]"),
              HasSubstr(R"(goes under "code")"));
  EXPECT_THAT(folder.errors("filters: [{lua: {code: 'x = ${HOME}'}}]"), HasSubstr("takes no ${...}"));
  EXPECT_THAT(folder.errors(with_script(handler, "code: x")), HasSubstr("code"));
  EXPECT_THAT(folder.errors(R"(
    filters:
      - lua:
          code: |
            function on_request()
              retrun 1
            end)"),
              HasSubstr("code: main.yaml:5: "));
}

TEST_F(ScriptLoading, TakesAFileAsEditorsSaveIt) {
  EXPECT_EQ(
      folder.warnings(with_script("\xef\xbb\xbf#!/usr/bin/lua\r\nfunction on_request()\r\nend -- last")), "");
}

TEST_F(ScriptLoading, CompilesAndWatchesModules) {
  std::filesystem::create_directory(folder.path() / "lib");
  folder.write("lib/one.lua", "return require('lib.two')");
  folder.write("lib/two.lua", "return {");
  const std::string config =
      with_script("-- require 'commented'\nfunction on_request() require 'lib.one' end");
  EXPECT_THAT(folder.errors(config), HasSubstr("lib/two.lua:2: "));
  folder.write("lib/two.lua", "return {}");
  EXPECT_EQ(folder.warnings(config), "");
  EXPECT_TRUE(folder.load(config).inputs.files.contains(folder.path() / "lib/two.lua"));

  folder.write("lib/two.lua", "return require 'lib.one'");
  EXPECT_THAT(folder.errors(with_script("require 'lib.one'" + handler)), HasSubstr("requires itself"));
  folder.write("lib/two.lua", "while true do end");
  EXPECT_THAT(folder.errors(with_script("function on_request() require 'lib.two' end")),
              HasSubstr("lib/two.lua:1: used over its cpu"));
  folder.write("lib/two.lua", "error('no')");
  folder.write("lib/main.lua", "function on_request() require 'two' end");
  EXPECT_THAT(folder.warnings("filters: [{lua: lib/main.lua}]"),
              HasSubstr("fails to load: lib/two.lua:1: no"));
}

TEST_F(ScriptLoading, WarnsOfLikelySlips) {
  EXPECT_THAT(folder.warnings(with_script("function on_request(r)\n r:set_upstream('apq') end")),
              HasSubstr(R"(a.lua:2: no upstream is named "apq"; did you mean "app"?)"));
  EXPECT_THAT(folder.warnings(with_script("function on_request() require 'cjson' end")),
              HasSubstr(R"(no module "cjson")"));
  EXPECT_THAT(folder.warnings(with_script("function on_reponse() end" + handler)),
              HasSubstr(R"(did you mean "on_response")"));
  EXPECT_THAT(folder.warnings(with_script("local t = {} for i = 1, 5000 do t[i] = i end" + handler)),
              HasSubstr("anew for each request"));
  EXPECT_EQ(folder.warnings(with_script(
                "pcall(require, 'cjson') function on_request(r) r:set_upstream('a' .. 'pp') end")),
            "");
}

TEST_F(ScriptLoading, TakesAnUpstreamForUsedOnlyIfAScriptMayNameIt) {
  const auto warnings = [&](std::string_view code) {
    return folder.warnings(yaml(R"(
      upstreams: {spare: {endpoints: ["192.0.2.1:80"]}}
      routes: [{name: all, respond: {body: ok}, filters: [{lua: {code: 'function on_request(r) $1 end'}}]}])",
                                code));
  };
  EXPECT_THAT(warnings(""), HasSubstr("spare"));
  EXPECT_EQ(warnings("r:set_upstream(r.host)"), "");
}

TEST_F(ScriptLoading, PassesWhereItsSecretsOrItsFileMayBeMissing) {
  const std::string config =
      with_script("assert(#config.key == 3)" + handler, R"(config: {key: "${TIDEGATE_UNSET}"})");
  EXPECT_THAT(folder.load(config, config::Secrets::may_be_missing).errors, testing::IsEmpty());
  std::filesystem::remove(folder.path() / "a.lua");
  const gateway::Loaded loaded = folder.load(config, config::Secrets::may_be_missing);
  ASSERT_TRUE(loaded.snapshot);
  EXPECT_THAT(explained(*loaded.snapshot, {"http://a/"}).filters.at(0).detail, HasSubstr("missing"));
}

TEST_F(ScriptLoading, RunsInTestsWithNoCallSent) {
  const auto snapshot = folder.snapshot(with_script(
      R"(
    function on_request(r)
      r:set_header("X-Got", r:body() .. select(2, tidegate.call("app")) .. tidegate.shared.incr("n") .. tidegate.shared.incr("n"))
    end
    function on_response(r) r:set_header("X-Status", r.status); tidegate.json.decode(r:body()) end)",
      "",
      R"(tests: [{request: {url: "http://a/", body: in}, expect: {status: 200, headers: {X-Got: innot_sent12}, response_headers: {X-Status: "200"}}}])"));
  net::Worker("test").call([&] {
    for (int i = 0; i < 2; ++i)
      EXPECT_THAT(review::run_test(*snapshot, snapshot->options.tests.at(0)).failures, testing::IsEmpty());
  });
}

using ScriptReloads = ScriptTest;

TEST_F(ScriptReloads, EndARequestOnTheScriptThatItBeganWith) {
  const std::string script =
      "function on_request() tidegate.call('other') end function on_response(r) r:set_body(require('part') "
      ".. ";
  other.set_handler(at_first(held(gate)));
  folder.write("part.lua", "return 'old '");
  serve(script + "'one') end");
  Call call = gateway.start();
  ASSERT_TRUE(other.await(1));

  folder.write("part.lua", "return 'new '");
  serve(script + "'two') end");
  EXPECT_EQ(gateway.get().summary(), "200 new two");
  ASSERT_TRUE(gateway.reload(respond_with("none")).ok());
  gate.open();
  EXPECT_EQ(call.reply().summary(), "200 old one");
}

TEST_F(ScriptReloads, KeepSharedValuesAndTheLastGoodScript) {
  EXPECT_EQ(run("return tidegate.shared.incr('n')"), "1");
  EXPECT_EQ(run("return 'now', tidegate.shared.incr('n')"), "now 2");
  folder.write("script.lua", "function on_request(");
  EXPECT_FALSE(gateway.reload(config()).ok());
  EXPECT_EQ(gateway.get().summary(), "200 now 3");
  EXPECT_EQ(script_status().at("requests"), 3);
}

TEST_F(ScriptReloads, SeeEveryChange) {
  EXPECT_EQ(run("return config.n", {}, "config: {n: 1}"), "1");
  EXPECT_EQ(run("return config.n", {}, "config: {n: 1.0}"), "1.0");

  const std::string with_code = respond_behind(R"({lua: {code: 'on_request = require "part"'}})");
  for (const char* text : {"return type", "return function() end"}) {
    std::ofstream(gateway.file().parent_path() / "part.lua") << text;
    EXPECT_THAT(gateway.reload(with_code).changed, testing::Contains(HasSubstr("all")));
  }
}

TEST_F(ScriptReloads, LeaveNoOldScriptInMemory) {
  for (int i = 0; i < 30; ++i)
    EXPECT_EQ(run(fmt::format("return #'{}', {}", std::string(300'000, 'x'), i), {}, "cpu: 10s",
                  "server: {workers: 1, lua_memory: 2MiB}"),
              fmt::format("300000 {}", i));
}

using ScriptReports = ScriptTest;

TEST_F(ScriptReports, ExplainRunsItAndChangesNothing) {
  serve(R"(function on_request(r)
    tidegate.count("seen")
    r:set_query("key", config.api_key)
    r:set_path("/" .. tidegate.shared.incr("n"))
    if tidegate.call("app", {path = "/who"}) == nil then r:set_upstream("other") end
  end)",
        "config: {api_key: hush-hush}");
  ASSERT_EQ(gateway.get().status, 200);
  for (int i = 0; i < 2; ++i) {
    const boost::json::value told = boost::json::parse(
        gateway.admin("POST", "/explain", R"({"url": "http://a/"})", {{"Content-Type", "application/json"}})
            .body);
    EXPECT_EQ(told.at("upstream"), "other");
    EXPECT_EQ(told.at("chosen_by"), "lua");
    EXPECT_EQ(told.at("target"), "/2?key=<hidden>");
    EXPECT_THAT(told.at("filters").at(0).at("detail").as_string().c_str(),
                HasSubstr("would call app with GET /who"));
  }
  EXPECT_EQ(backend.count(), 2);
  EXPECT_EQ(script_status().at("counts").at("seen"), 1);
  EXPECT_THAT(gateway.admin("GET", "/config").body, AllOf(HasSubstr("api_key"), Not(HasSubstr("hush-hush"))));
}

TEST(ScriptMetrics, CountForAllWorkers) {
  const TestGateway gateway(respond_behind(
      R"({lua: {code: 'function on_request() tidegate.count("seen"); assert(tidegate.shared.incr("n") <= 7) end'}})"));
  EXPECT_EQ(tally(gateway, 10), (Tally{{"200 ok", 7}, {"500 script_error", 3}}));
  EXPECT_EQ(gateway.metric(R"(script_requests_total{script="code of all"})"), 10);
  EXPECT_EQ(gateway.metric(R"(script_failures_total{script="code of all",cause="error"})"), 3);
  EXPECT_EQ(gateway.metric(R"(script_counts_total{script="code of all",name="seen"})"), 10);
  EXPECT_GT(gateway.metric(R"(script_cpu_seconds_total{script="code of all"})"), 0);
  EXPECT_GT(gateway.metric("lua_memory_bytes"), 0);
  EXPECT_GT(gateway.metric("lua_shared_bytes"), 0);
}

}  // namespace
}  // namespace tidegate::test
