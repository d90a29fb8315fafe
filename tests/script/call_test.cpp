#include "script/script_fixture.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;
using ScriptCalls = ScriptTest;

TEST_F(ScriptCalls, SendOnlyWhatTheScriptGives) {
  other.set_handler(answer_with({.status = 201, .headers = {{"X-Got", "1"}}, .body = "made"}));
  EXPECT_EQ(run("local r = tidegate.call('other', {path = '/a b?c=d', body = 'in', headers = {['X-A'] = 1}})"
                "return r.status, r.headers['X-Got'], r.headers['content-length'], r.body",
                {.headers = {{"Authorization", "secret"}, {"Cookie", "a=1"}, {"X-Request-Id", "id-1"}}}),
            "201 1 nil made");
  const Request got = other.last();
  EXPECT_EQ(got.method + " " + got.target + " " + got.host + " " + got.body,
            "POST /a%20b?c=d gateway.test in");
  EXPECT_EQ(got.headers.get("X-A"), "1");
  EXPECT_EQ(got.headers.get("X-Request-Id"), "id-1");
  EXPECT_FALSE(got.headers.has("Authorization") || got.headers.has("Cookie"));
}

TEST_F(ScriptCalls, TakeAndGiveWholeMessages) {
  other.set_handler(echo());
  serve(
      "function on_request(r) local headers = r:headers(); headers.host = 'inner'\n"
      "return tidegate.call('other', {method = r.method, path = r.target, headers = headers, body = r:body() "
      ".. '!'}) end");
  EXPECT_EQ(gateway.post("/x?y", "abc", {{"X-A", "1"}}).summary(), "200 abc!");
  EXPECT_EQ(other.last().target + other.last().host + other.last().headers.get("X-A"), "/x?yinner1");
}

TEST_F(ScriptCalls, GiveTheReasonOfAFailure) {
  const std::string call = "return tidegate.call('other')";
  other.set_handler(answer(std::string(2000, 'x')));
  EXPECT_EQ(run(call, {}, "max_body: 1KiB"), "nil upstream_protocol");
  other.stop();
  EXPECT_EQ(run(call), "nil upstream_connect");
  ASSERT_EQ(gateway
                .admin("POST", "/upstreams/other/breaker", R"({"force": "open"})",
                       {{"Content-Type", "application/json"}})
                .status,
            200);
  EXPECT_EQ(run(call), "nil breaker_open");
}

TEST_F(ScriptCalls, AreCheckedAndBounded) {
  EXPECT_THAT(run("tidegate.call('other', {url = '/'})"), HasSubstr(R"(unknown key "url")"));
  EXPECT_THAT(run("tidegate.call('other', {path = '/a/../b'})"), HasSubstr("dot segment"));
  EXPECT_THAT(run("tidegate.call('other', {method = 'GET /'})"), HasSubstr("not a method"));
  EXPECT_THAT(run("('x'):gsub('.', function() tidegate.call('other') end)"), HasSubstr("cannot wait"));
  EXPECT_THAT(run("('x'):gsub('.', coroutine.wrap(function() tidegate.call('other') end))"),
              HasSubstr("cannot wait"));
  EXPECT_EQ(other.count(), 0);
  EXPECT_EQ(run("while true do tidegate.call('other') end"), "script.lua:1: a request may make 64 calls");
  EXPECT_EQ(other.count(), 64);
}

TEST_F(ScriptCalls, WaitInsideCoroutinesAndPcall) {
  EXPECT_EQ(run(R"(local each = coroutine.wrap(function()
      coroutine.yield(request:body())
      coroutine.yield(select(2, coroutine.resume(coroutine.create(function() return select(2, pcall(tidegate.call, "other")).body end))))
    end)
    return each(), each())",
                {.method = "POST", .body = "body"}),
            "body other");
}

TEST_F(ScriptCalls, SuspendTheScriptAndNotTheWorker) {
  other.set_handler(held(gate, echo()));
  serve(
      "function on_request(r) local mine = r:query('n'); global = mine\n"
      "return {status = 200, body = tidegate.call('other', {body = mine}).body .. mine .. global} end");
  std::vector<Call> calls;
  for (const char* number : {"1", "2", "3"})
    calls.push_back(gateway.start({.target = std::string("/?n=") + number}));
  ASSERT_TRUE(other.await(3));
  EXPECT_EQ(gateway.get("/plain").status, 200);
  gate.open();
  EXPECT_EQ(tally(calls), (Tally{{"200 111", 1}, {"200 222", 1}, {"200 333", 1}}));
}

TEST_F(ScriptCalls, EndWhenTheClientLeaves) {
  other.set_handler(held(gate));
  serve(
      "function on_request(r) local _ <close> = setmetatable({}, {__close = function() "
      "tidegate.count('closed') end})\n"
      "r:body(); tidegate.call('other'); tidegate.count('went_on') end");
  for (const Version version : {Version::http1, Version::http2}) {
    const int before = other.count();
    Call in_call = gateway.client({.version = version}).start();
    ASSERT_TRUE(other.await(before + 1));
    in_call.cancel();
    EXPECT_TRUE(eventually([&] { return other.abandoned() == before + 1; }));

    Call in_body = gateway.client({.version = version}).open({.method = "POST"});
    in_body.send("part");
    ASSERT_TRUE(eventually([&] { return script_status().at("requests") == 2 * before + 2; }));
    in_body.cancel();
  }
  EXPECT_EQ(gateway.await_metric(R"(requests_total{route="all",code="499"})", 4), 4);
  EXPECT_EQ(script_status().at("counts"), (boost::json::object{{"closed", 4}}));
  gate.open();
  EXPECT_EQ(gateway.get().status, 200);
  EXPECT_EQ(script_status().at("counts").at("went_on"), 1);
}

TEST_F(ScriptCalls, ChooseAnUpstreamUnderTheRoutesTimeouts) {
  other.set_handler(at_first(answer("other"), hang()));
  const TestGateway own(yaml(R"(
    upstreams: {other: {endpoints: ["$1"]}}
    filters: [{lua: {code: 'function on_request(r) if r:query("to") then r:set_upstream(r:query("to")) end end'}}]
    routes:
      - {name: fixed, match: {prefix: /fixed}, respond: {body: fixed}}
      - {name: hasty, upstream: other, timeouts: {response: 20ms}})",
                             other));
  Client client = own.client();
  EXPECT_EQ(client.get("/fixed?to=other").summary(), "200 other");
  EXPECT_EQ(client.get("/fixed").summary(), "200 fixed");
  EXPECT_EQ(client.get("/?to=other").summary(), "504 upstream_timeout");
}

}  // namespace
}  // namespace tidegate::test
