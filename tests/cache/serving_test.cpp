#include "cache/cache_fixture.hpp"
#include "support/config_folder.hpp"
#include "support/pairing.hpp"

namespace tidegate::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::StartsWith;

using CacheOver = PairingTest;
INSTANTIATE_TEST_SUITE_P(Over, CacheOver, testing::ValuesIn(all_pairings()),
                         testing::PrintToStringParamName());

TEST_P(CacheOver, ServesBodiesOfEverySizeAgainWithoutACall) {
  serve(
      [](Exchange& exchange) {
        const std::string body = noise(std::stoul(exchange.request().target.substr(1)));
        if (!exchange.request().target.ends_with("?chunked"))
          return exchange.reply({200, {for_an_hour}, body});
        exchange.send_head(200, {for_an_hour});
        exchange.send(body);
        exchange.finish();
      },
      "bulkhead: {threads: 1}", "filters: [cache]");
  Client client = connect();
  for (const std::size_t size : {0, 1, 4096, 50'000, 3'000'001}) {
    for (const std::string target : {"/{}", "/{}?chunked"}) {
      for (const char* status : {"fwd=uri-miss; stored", "hit"}) {
        const Reply reply = client.get(fmt::format(fmt::runtime(target), size));
        EXPECT_TRUE(reply.complete && reply.body == noise(size)) << target << size;
        EXPECT_EQ(cache_status(reply), status) << target << size;
      }
    }
  }
  EXPECT_EQ(backend().count(), 10);
}

using CacheServing = CacheTest;

TEST_F(CacheServing, ReportsAHit) {
  serve();
  backend.set_handler(numbered({for_an_hour, {"Age", "600"}, {"X-Own", "kept"}}));
  gateway.get();
  const Reply hit = gateway.get();
  EXPECT_THAT(hit.headers.get("Cache-Status"), MatchesRegex("tidegate; hit; ttl=29.."));
  EXPECT_THAT(hit.headers.get("Age"), MatchesRegex("6.."));
  EXPECT_EQ(hit.headers.get("X-Own"), "kept");
  gateway.post("/other", "");

  std::map<std::string, bool> names_upstream;
  for (const boost::json::object& line : gateway.access_log(3))
    names_upstream[line.at("cache").as_string().c_str()] = line.at("upstream") == "app";
  EXPECT_EQ(names_upstream, (std::map<std::string, bool>{{"miss", true}, {"hit", false}, {"bypass", true}}));
  EXPECT_EQ(gateway.metric(R"(cache_requests_total{route="all",result="hit"})"), 1);
  EXPECT_EQ(gateway.metric("cache_entries"), 1);
  EXPECT_EQ(gateway.status().at("cache").at("routes").at(0).at("requests").at("miss"), 1);
}

TEST_F(CacheServing, AnswersHeadConditionsAndRangesFromAStoredReply) {
  serve();
  backend.set_handler(answer_with({200, {for_an_hour, {"ETag", "\"a\""}}, "0123456789"}));
  const Reply first = gateway.get("/", {{"If-None-Match", "\"a\""}});
  EXPECT_EQ(first.status, 304);
  EXPECT_EQ(cache_status(first), "fwd=uri-miss; fwd-status=200; stored");
  EXPECT_FALSE(backend.last().headers.has("If-None-Match"));
  EXPECT_EQ(gateway.get("/", {{"If-None-Match", "\"a\""}}).headers.get("ETag"), "\"a\"");
  EXPECT_EQ(gateway.fetch({.method = "HEAD"}).headers.get("Content-Length"), "10");
  const Reply part = gateway.get("/", {{"Range", "bytes=2-4"}});
  EXPECT_EQ(part.summary(), "206 234");
  EXPECT_EQ(part.headers.get("Content-Range"), "bytes 2-4/10");
  EXPECT_EQ(gateway.get("/", {{"Range", "bytes=10-"}}).headers.get("Content-Range"), "bytes */10");
  EXPECT_EQ(backend.count(), 1);
}

TEST_F(CacheServing, LeavesAHeadOrARangeThatMissesToTheUpstream) {
  serve();
  gateway.fetch({.method = "HEAD"});
  EXPECT_EQ(backend.last().method, "HEAD");
  backend.set_handler(numbered({for_an_hour, {"Content-Range", "bytes 0-0/9"}}, 206));
  for (int i = 0; i < 2; ++i) EXPECT_EQ(gateway.get("/", {{"Range", "bytes=0-0"}}).summary(), "206 1");
  EXPECT_EQ(backend.last().headers.get("Range"), "bytes=0-0");
  EXPECT_EQ(body_of("/", {{"Range", "bytes=0-1"}}), "2");
  EXPECT_EQ(body_of("/", {{"Range", "bytes=0-0"}, {"Cache-Control", "no-cache"}}), "3");
  EXPECT_EQ(backend.last().headers.get("Range"), "bytes=0-0");
  for (const char* body : {"4", "5"}) EXPECT_EQ(body_of(), body);
}

TEST_F(CacheServing, RevalidatesAndTakesOnTheHeadersOfA304) {
  serve();
  backend.set_handler(numbered({for_an_hour, past_its_hour, {"ETag", "\"a\""}, {"X-Version", "1"}}));
  gateway.get();
  backend.set_handler(answer_with({304, {for_an_hour, {"X-Version", "2"}}}));
  for (const char* status : {"fwd=stale; fwd-status=304", "hit"}) {
    const Reply reply = gateway.get();
    EXPECT_EQ(reply.summary(), "200 0");
    EXPECT_EQ(reply.headers.get("X-Version"), "2");
    EXPECT_EQ(cache_status(reply), status);
  }
  EXPECT_EQ(backend.last().headers.get("If-None-Match"), "\"a\"");
}

TEST_F(CacheServing, AsksAgainWhenA304IsAboutAnotherReply) {
  serve();
  backend.set_handler([](Exchange& exchange) {
    if (exchange.request().headers.has("If-None-Match")) return exchange.reply({304, {{"ETag", "\"b\""}}});
    numbered({for_an_hour, past_its_hour, {"ETag", "\"a\""}})(exchange);
  });
  gateway.get();
  EXPECT_EQ(gateway.get().summary(), "200 2");
}

TEST_F(CacheServing, HeedsARequestsDirectives) {
  serve();
  EXPECT_EQ(gateway.get("/", {{"Cache-Control", "only-if-cached"}}).summary(), "504 not_cached");
  EXPECT_EQ(body_of("/", {{"Cache-Control", "no-store"}}), "0");
  EXPECT_EQ(body_of(), "1");
  EXPECT_EQ(cache_status(gateway.get("/", {{"Cache-Control", "no-cache"}})), "fwd=request; stored");
  EXPECT_EQ(body_of("/", {{"Cache-Control", "only-if-cached"}}), "2");
  EXPECT_EQ(body_of("/", {{"If-Match", "*"}}), "3");
}

TEST_F(CacheServing, KeysByWhatTheRouteNames) {
  serve(R"({cache: {key: ["header:X-Tenant", "cookie:lang"], ignore_query: [utm_*, ref]}})");
  EXPECT_EQ(body_of("/?a=1&utm_source=x"), "0");
  EXPECT_EQ(backend.last().target, "/?a=1&utm_source=x");
  EXPECT_EQ(body_of("/?ref&a=1", {{"Cookie", "other=1"}}), "0");
  EXPECT_EQ(body_of("/?a=1&utm_source=x;a=2"), "1");
  EXPECT_EQ(body_of("/?a=1", {{"X-Tenant", "a"}}), "2");
  EXPECT_EQ(body_of("/?a=1", {{"X-Tenant", "a"}, {"X-Tenant", "b"}}), "3");
  EXPECT_EQ(body_of("/?a=1", {{"Cookie", "lang=de"}}), "4");
  EXPECT_EQ(body_of("/?a=1", {{"Cookie", "lang=de; lang=fr"}}), "5");
}

TEST_F(CacheServing, KeepsTheSidesOfASplitApart) {
  const Backend canary(answer_with({200, {for_an_hour}, "canary"}));
  ASSERT_TRUE(gateway
                  .reload(yaml(R"(
      upstreams: {app: {endpoints: ["$1"]}, canary: {endpoints: ["$2"]}}
      routes: [{name: all, split: {app: 1, canary: 1}, split_override: "header:X-Side", filters: [cache]}]
      )",
                               backend, canary))
                  .ok());
  std::set<std::string> bodies;
  for (int i = 0; i < 40; ++i) bodies.insert(body_of());
  EXPECT_THAT(bodies, ElementsAre("0", "canary"));
  EXPECT_EQ(body_of("/", {{"X-Side", "app"}}), "0");
  EXPECT_EQ(body_of("/", {{"X-Side", "canary"}}), "canary");
  EXPECT_EQ(backend.count() + canary.count(), 2);
}

TEST_F(CacheServing, NeverStoresAReplyThatWasCutOff) {
  serve();
  for (const Headers& head : {Headers{for_an_hour}, Headers{for_an_hour, {"Content-Length", "9"}}}) {
    backend.set_handler([&](Exchange& exchange) {
      exchange.send_head(200, head);
      exchange.send("half");
    });
    EXPECT_FALSE(gateway.get().complete);
  }
  backend.set_handler(numbered());
  EXPECT_EQ(gateway.get().summary(), "200 2");
}

TEST_F(CacheServing, PassesOnInterimRepliesAndTrailersWithoutStoringThem) {
  serve();
  backend.set_handler([](Exchange& exchange) {
    exchange.send_head(103, {{"Link", "</a.css>"}});
    exchange.send_head(200, {for_an_hour});
    exchange.send("body");
    exchange.finish(exchange.request().target == "/" ? Headers() : Headers{{"X-Sum", "1"}});
  });
  EXPECT_EQ(gateway.get().interim.size(), 1);
  EXPECT_EQ(gateway.get().interim.size(), 0);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(gateway.get("/trailers").trailers.get("X-Sum"), "1");
  EXPECT_EQ(backend.count(), 3);
}

TEST_F(CacheServing, StaysWithinMaxSizeInAFloodOfUrlsAndVariants) {
  serve("cache", "cache: {max_size: 128KiB}");
  backend.set_handler(numbered({for_an_hour, {"Vary", "X-Flood"}}));
  Client client = gateway.client();
  for (int i = 0; i < 2; ++i) client.get("/popular");
  for (int i = 0; i < 600; ++i)
    client.get(i % 2 == 0 ? fmt::format("/{}", i) : "/", {{"X-Flood", fmt::format("{:01000}", i)}});
  EXPECT_LE(gateway.metric("cache_bytes"), 128 * 1024);
  EXPECT_LT(gateway.metric("cache_entries"), 128);
  EXPECT_GT(gateway.metric("cache_evictions_total"), 400);
  EXPECT_EQ(body_of("/popular"), "0");

  serve("cache", "cache: {max_size: 64KiB}");
  EXPECT_LE(gateway.metric("cache_bytes"), 64 * 1024);
  purge(R"({"all": true})");
  EXPECT_EQ(gateway.await_metric("cache_bytes", 0), 0);
}

TEST_F(CacheServing, CountsFillsUnderWayAndLetsThemTakeHalf) {
  serve("cache", "cache: {max_size: 2MiB}");
  backend.set_handler([&](Exchange& exchange) {
    exchange.send_head(200, {for_an_hour, {"Content-Length", "400000"}});
    if (exchange.wait(gate) && exchange.send(noise(400'000))) exchange.finish();
  });
  std::vector<Call> calls;
  for (const char* status :
       {"fwd=uri-miss; stored", "fwd=uri-miss; stored", "fwd=uri-miss; detail=no-room"}) {
    calls.push_back(gateway.start({.target = fmt::format("/{}", calls.size())}));
    EXPECT_EQ(cache_status(calls.back().head()), status);
  }
  EXPECT_GT(gateway.metric("cache_bytes"), 800'000);
  gate.open();
  for (Call& call : calls) EXPECT_TRUE(call.reply().body == noise(400'000));
}

TEST_F(CacheServing, KeepsItsRepliesWhileClientsLeaveLargeOnesUnread) {
  serve("{cache: {max_object: 16MiB}}", "cache: {max_size: 64MiB}");
  gateway.get("/kept");
  const std::string body = noise(12'000'000);
  backend.set_handler(answer_with({200, {for_an_hour}, body}));
  std::vector<Call> unread;
  for (int i = 0; i < 7; ++i) {
    unread.push_back(gateway.start({.headers = {{"Cache-Control", "no-cache"}}}));
    unread.back().head();
  }
  EXPECT_EQ(body_of("/kept"), "0");
}

TEST_F(CacheServing, RemembersThatAReplyOutgrewMaxObject) {
  serve("{cache: {max_object: 1KiB}}");
  backend.set_handler([](Exchange& exchange) {
    if (exchange.send_head(200, {for_an_hour}) && exchange.send(noise(2000))) exchange.finish();
  });
  for (const char* status : {"fwd=uri-miss; stored", "fwd=uri-miss; detail=too-large"}) {
    const Reply reply = gateway.get();
    EXPECT_EQ(cache_status(reply), status);
    EXPECT_EQ(reply.body, noise(2000));
  }
}

// The kernel holds the very pages of a large body until the client has read them.
TEST_F(CacheServing, SendsALargeBodyIntactAlthoughItsMemoryHasBeenReused) {
  serve();
  backend.set_handler([](Exchange& exchange) {
    exchange.reply({200, {for_an_hour}, noise(60'000, exchange.index() + 1)});
  });
  gateway.get();
  Socket unread = gateway.connect();
  unread.send("GET / HTTP/1.1\r\nHost: gateway.test\r\n\r\n");
  EXPECT_EQ(gateway.await_metric(R"(requests_total{route="all",code="200"})", 2), 2);
  for (int i = 0; i < 10; ++i) {
    purge(R"({"all": true})");
    gateway.get();
  }
  EXPECT_TRUE(read_reply(unread).body == noise(60'000, 1));
}

TEST_F(CacheServing, SurvivesAReloadThatLeavesTheReplyAsItIs) {
  const Backend twin;
  backend.set_handler(numbered({}));
  serve("{cache: {ttl: 1h}}");
  gateway.get();
  serve("{max_body: 1MiB}, {cache: {ttl: 2h}}", "cache: {max_size: 1MiB}", "timeouts: {response: 9s}",
        "retries: off");
  EXPECT_THAT(gateway.get().headers.get("Cache-Status"), MatchesRegex("tidegate; hit; ttl=7..."));
  ASSERT_TRUE(gateway
                  .reload(yaml(R"(
      upstreams: {app: {endpoints: ["$1", "$2"]}}
      routes: [{name: all, upstream: app, filters: [{cache: {ttl: 1h}}]}]
      )",
                               twin, backend))
                  .ok());
  EXPECT_EQ(cache_status(gateway.get()), "hit");
}

TEST_F(CacheServing, ForgetsRepliesWhenWhatShapesThemChanges) {
  int calls = 0;
  for (const auto& [filters, route] :
       std::vector<std::pair<std::string, std::string>>{{"cache", ""},
                                                        {"{cache: {ignore_query: a}}", ""},
                                                        {"cache", "rewrite: {path: /new}"},
                                                        {"cache", "rewrite: {host: new.test}"},
                                                        {"cache, {request_headers: {set: {X-A: 1}}}", ""},
                                                        {"cache, {request_headers: {set: {X-A: 2}}}", ""},
                                                        {"cache, {response_headers: {set: {X-A: 2}}}", ""}}) {
    serve(filters, "", route);
    for (int i = 0; i < 2; ++i) EXPECT_EQ(body_of(), std::to_string(calls)) << filters << route;
    ++calls;
  }
  const Backend other(answer("other"));
  ASSERT_TRUE(gateway.reload(proxy_to(other, "", "filters: [cache]")).ok());
  EXPECT_EQ(body_of(), "other");
}

TEST_F(CacheServing, IsExplained) {
  serve();
  EXPECT_EQ(explanation(), "miss: nothing is stored for this URL and key");
  backend.set_handler(numbered({for_an_hour, {"Set-Cookie", "a=b"}}));
  gateway.get();
  EXPECT_EQ(explanation(), "miss: the last reply was not stored, since it has Set-Cookie");
  backend.set_handler(numbered({for_an_hour, {"Vary", "X-A"}}));
  gateway.get();
  EXPECT_THAT(explanation(), StartsWith("hit: fresh for another "));
  gateway.admin("POST", "/upstreams/app/breaker", R"({"force": "open"})");
  EXPECT_THAT(gateway.admin("POST", "/explain", R"({"url": "http://gateway.test/"})").body,
              HasSubstr(R"("outcome":"200","refusal":null)"));
  EXPECT_THAT(explanation({{"X-A", "1"}}), HasSubstr("other values"));
  EXPECT_THAT(explanation({{"Cache-Control", "no-cache"}}), HasSubstr("asks for a newer reply"));
  EXPECT_EQ(explanation({{"Cache-Control", "no-store"}}), "bypass: the request says no-store");
  EXPECT_EQ(gateway.metric(R"(cache_requests_total{route="all",result="hit"})"), 0);
}

TEST(CacheConfig, RefusesACacheAheadOfAnAccessRule) {
  const ConfigFolder folder;
  const auto errors = [&](const std::string& top, const std::string& own) {
    return folder.errors("consumers: {acme: {api_keys: key-0123456789abcdef}}\n" + top + "\n" +
                         proxy_to("127.0.0.1:1", "", "filters: [" + own + "]"));
  };
  for (const std::string rule : {"api_key", "{api_key: {optional: true}}", "{any_of: [api_key]}",
                                 "{forward_auth: app}", "{ip_filter: {deny: [192.0.2.1]}}",
                                 R"({lua: {code: 'function on_request(r) r:set_consumer("a") end'}})"}) {
    EXPECT_THAT(errors("", "cache, " + rule), HasSubstr("which a hit would skip")) << rule;
    EXPECT_THAT(errors("filters: [cache]", rule), HasSubstr("which a hit would skip")) << rule;
    EXPECT_THAT(errors("filters_after: [" + rule + "]", "cache"), HasSubstr("which a hit would skip"))
        << rule;
    EXPECT_EQ(errors("filters_after: [cache]", rule), "") << rule;
  }
  EXPECT_THAT(errors("", "api_key, cache, {require: {plans: [pro]}}"), HasSubstr("comes before the require"));
  EXPECT_THAT(errors("", "cache, {cache: {ttl: 1s}}"), HasSubstr("is the second cache"));
  EXPECT_THAT(errors("", "{cache: {key: consumer}}"), HasSubstr("needs an auth filter"));
  EXPECT_THAT(errors("", "{cache: {ttl: 1s, heuristic: true}}"), HasSubstr("no effect beside a ttl"));
}

TEST_F(CacheServing, RunsARoutesOwnCacheInPlaceOfTheTopLevelOne) {
  backend.set_handler(numbered({}));
  for (const std::string top : {"filters: [{cache: {ttl: 1h}}]", "filters_after: [{cache: {ttl: 1h}}]"}) {
    serve("{cache: {ttl: 2h}}", top);
    gateway.get();
    EXPECT_THAT(gateway.get().headers.all("Cache-Status"),
                ElementsAre(MatchesRegex("tidegate; hit; ttl=7...")))
        << top;
  }
}

}  // namespace
}  // namespace tidegate::test
