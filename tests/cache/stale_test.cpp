#include <boost/json.hpp>

#include "cache/cache_fixture.hpp"

namespace tidegate::test {
namespace {

class CacheStale : public CacheTest {
 protected:
  void store_stale_reply(const std::string& directives = "max-age=3600") {
    backend.set_handler(answer_with({200, {{"Cache-Control", directives}, past_its_hour}, "old"}));
    gateway.get();
  }

  void expect_stale(const std::string& status) const {
    const Reply reply = gateway.get();
    EXPECT_EQ(reply.summary(), "200 old");
    EXPECT_EQ(cache_status(reply), status);
  }
};

TEST_F(CacheStale, IsServedWhileOneCallRefreshesIt) {
  serve("{cache: {stale_while_revalidate: 1h}}");
  store_stale_reply();
  backend.set_handler(held(gate, numbered()));
  for (int i = 0; i < 5; ++i) expect_stale("hit");
  gate.open();
  EXPECT_TRUE(eventually([&] { return body_of() == "1"; }));
  EXPECT_EQ(backend.count(), 2);
}

TEST_F(CacheStale, OutlastsARefreshThatFails) {
  serve("cache", "", "", "retries: off, breaker: off, ejection: off");
  store_stale_reply("max-age=3600, stale-while-revalidate=3600");
  backend.set_handler(numbered({for_an_hour}, 503));
  EXPECT_TRUE(eventually([&] {
    expect_stale("hit");
    return backend.count() > 3;
  }));
}

TEST_F(CacheStale, AnswersInPlaceOfAFailureAndAheadOfTheFallback) {
  const Backend spare(answer("spare"));
  ASSERT_TRUE(gateway
                  .reload(yaml(R"(
      upstreams: {app: {endpoints: ["$1"], retries: off}, spare: {endpoints: ["$2"]}}
      routes: [{name: all, upstream: app, filters: [{cache: {stale_if_error: 1h}}], fallback: {upstream: spare, statuses: [5xx]}}]
      )",
                               backend, spare))
                  .ok());
  store_stale_reply();
  backend.set_handler(answer("down", 503));
  expect_stale("fwd=stale; fwd-status=503; detail=upstream_status");
  backend.set_handler(drop());
  expect_stale("fwd=stale; detail=upstream_reset");
  gateway.admin("POST", "/upstreams/app/breaker", R"({"force": "open"})");
  expect_stale("fwd=stale; detail=breaker_open");
  EXPECT_EQ(spare.count(), 0);
  EXPECT_EQ(gateway.metric(R"(cache_hidden_failures_total{route="all"})"), 3);
  EXPECT_THAT(boost::json::serialize(boost::json::value_from(gateway.access_log(4))),
              testing::HasSubstr(R"("stale_for":"breaker_open")"));
  EXPECT_THAT(gateway.admin("POST", "/explain", R"({"url": "http://gateway.test/"})").body,
              testing::HasSubstr("so the stale reply answers"));

  for (int i = 0; i < 2; ++i) EXPECT_EQ(body_of("/never-stored"), "spare");
  EXPECT_EQ(spare.count(), 2);
  EXPECT_EQ(gateway.await_metric(R"(fallbacks_total{route="all"})", 2), 2);
}

TEST_F(CacheStale, OutlastsOneClientsRefusal) {
  serve("{cache: {stale_if_error: 1h}}");
  store_stale_reply("public, max-age=3600");
  backend.set_handler(answer("who?", 401));
  EXPECT_EQ(gateway.get("/", {{"Authorization", "junk"}}).status, 401);
  backend.set_handler(answer("down", 500));
  expect_stale("fwd=stale; fwd-status=500; detail=upstream_status");
}

TEST_F(CacheStale, AnswersInPlaceOfAFullBulkhead) {
  serve("cache", "", "", "bulkhead: {max_concurrent: 1, queue: 0}");
  store_stale_reply("max-age=3600, stale-if-error=3600");
  backend.set_handler(hang());
  const Call occupant = gateway.start({.target = "/other"});
  ASSERT_TRUE(backend.await(2));
  expect_stale("fwd=stale; detail=bulkhead_full");
}

TEST_F(CacheStale, AnswersAllWhoWaitedForAFailedCall) {
  serve("{cache: {stale_if_error: 1h}}", "", "", "retries: off");
  store_stale_reply();
  backend.set_handler(held(gate, answer("down", 500)));
  std::vector<Call> calls = start_all({{}, {}, {}});
  gate.open();
  for (Call& call : calls) EXPECT_EQ(call.reply().summary(), "200 old");
  EXPECT_EQ(backend.count(), 2);
}

TEST_F(CacheStale, IsNotServedPastItsWindowOrAgainstItsWishOrForAnAnswer) {
  serve("{cache: {stale_if_error: 1h}}");
  for (const auto& [directives, status] :
       {std::pair("max-age=3600, stale-if-error=10", 500), std::pair("max-age=3600, must-revalidate", 500),
        std::pair("max-age=3600", 404)}) {
    purge(R"({"all": true})");
    store_stale_reply(directives);
    backend.set_handler(answer("new", status));
    EXPECT_EQ(gateway.get().status, status) << directives;
  }
}

}  // namespace
}  // namespace tidegate::test
