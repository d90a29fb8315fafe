#include "cache/cache_fixture.hpp"
#include "support/redis_server.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

class CachePurge : public CacheTest {
 protected:
  /// Of a few replies that it has stored, those that `action` drops.
  std::string dropped_by(const std::function<void()>& action) {
    const std::vector<Request> requests = {{.target = "/a"},
                                           {.target = "/a", .headers = {{"X-Side", "2"}}},
                                           {.target = "/a", .host = "other.test"},
                                           {.target = "/a?q"},
                                           {.target = "/ab"},
                                           {.target = "/b"}};
    backend.set_handler([](Exchange& exchange) {
      const Request& request = exchange.read_all();
      if (request.method != "GET")
        return exchange.reply({std::stoi(request.body), {{"Location", request.headers.get("X-Location")}}});
      const Header tags = request.target == "/b" ? Header("Surrogate-Key", "one two")
                                                 : Header("Cache-Tag", "three, " + request.target);
      exchange.reply({200, {for_an_hour, {"Vary", "X-Side"}, tags}, "body"});
    });
    for (const Request& request : requests) gateway.fetch(request);
    action();
    std::string dropped;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (cache_status(gateway.fetch(requests[i])) != "hit") dropped += std::to_string(i);
    }
    return dropped;
  }
};

TEST_F(CachePurge, DropsJustWhatItNames) {
  serve();
  for (const auto& each :
       std::vector<std::pair<std::string, std::string>>{{R"({"url": "https://Gateway.test:443/%61"})", "01"},
                                                        {R"({"url": "/a"})", "012"},
                                                        {R"({"url": "/a?q"})", "3"},
                                                        {R"({"url": "http://gateway.test:8080/a"})", ""},
                                                        {R"({"prefix": "http://gateway.test/a"})", "0134"},
                                                        {R"({"prefix": "/a?"})", "3"},
                                                        {R"({"tag": "two"})", "5"},
                                                        {R"({"tag": "/a"})", "012"},
                                                        {R"({"tag": "thr"})", ""},
                                                        {R"({"route": "all"})", "012345"},
                                                        {R"({"all": true})", "012345"}}) {
    const auto action = [&] {
      EXPECT_EQ(purge(each.first).body,
                fmt::format("{{\"purged\":{},\"fleet\":false}}\n", each.second.size()));
    };
    EXPECT_EQ(dropped_by(action), each.second) << each.first;
  }
}

TEST_F(CachePurge, FollowsAnUnsafeMethodThatSucceeds) {
  serve("{cache: {ignore_query: utm}}");
  const auto after = [&](const std::string& method, const std::string& status,
                         const std::string& location = "") {
    return dropped_by([&] {
      gateway.fetch(
          {.method = method, .target = "/a", .headers = {{"X-Location", location}}, .body = status});
    });
  };
  for (const char* method : {"POST", "PUT", "DELETE", "NOVEL"})
    EXPECT_EQ(after(method, "200"), "01") << method;
  EXPECT_EQ(after("POST", "303", "/b?utm=1"), "015");
  EXPECT_EQ(after("POST", "201", "http://other.test/a"), "01");
  EXPECT_EQ(after("POST", "403"), "");
  EXPECT_EQ(after("OPTIONS", "200"), "");
}

TEST_F(CachePurge, RefusesWhatItCannotUnderstand) {
  EXPECT_EQ(purge(R"({"all": true})").status, 404);
  serve();
  for (const char* body :
       {"", "{}", R"({"all": false})", R"({"tags": "a"})", R"({"tag": ""})", R"({"tag": 1})",
        R"({"url": "a"})", R"({"tag": "a\nb"})", R"({"url": "/a", "tag": "b"})"})
    EXPECT_EQ(purge(body).status, 400) << body;
  EXPECT_EQ(purge(R"({"route": "none"})").status, 404);
  EXPECT_EQ(gateway.admin("GET", "/cache/purge").status, 405);
  EXPECT_EQ(
      gateway.admin("POST", "/cache/purge", R"({"all": true})", {{"Origin", "https://evil.test"}}).status,
      403);
}

TEST_F(CachePurge, VoidsAFetchThatIsUnderWay) {
  serve();
  for (const char* body : {R"({"url": "/"})", R"({"prefix": "/"})", R"({"tag": "a"})", R"({"route": "all"})",
                           R"({"all": true})"}) {
    for (const bool has_head : {false, true}) {
      purge(R"({"all": true})");
      gate.close();
      backend.set_handler([&](Exchange& exchange) {
        if ((has_head || exchange.wait(gate)) && exchange.send_head(200, {for_an_hour, {"Cache-Tag", "a"}}) &&
            exchange.wait(gate) && exchange.send("old"))
          exchange.finish();
      });
      const int before = backend.count();
      Call early = gateway.start();
      ASSERT_TRUE(has_head ? early.head().status == 200 : backend.await(before + 1));
      purge(body);
      backend.set_handler(answer_with({200, {for_an_hour}, "new"}));
      EXPECT_EQ(body_of(), "new") << body;
      gate.open();
      EXPECT_EQ(early.reply().body, "old");
      EXPECT_EQ(body_of(), "new") << body;
    }
  }
}

TEST_F(CachePurge, ReachesEveryGatewayOfARedis) {
  RedisServer redis;
  const std::string link = fmt::format("redis: {{url: \"{}\", timeout: 5s}}", redis.url());
  serve("cache", link);
  const TestGateway other(config("cache", link));
  const auto announce = [&](const std::string& body) {
    ASSERT_TRUE(eventually([&] { return purge(body).status == 200; }));
  };
  for (const char* target : {"/a", "/b%20'x", "/c"}) other.get(target);
  announce(R"({"prefix": "/b%20'"})");
  EXPECT_EQ(other.await_metric("cache_entries", 2), 2);

  redis.stop();
  gateway.get();
  const Reply refused = purge(R"({"all": true})");
  EXPECT_EQ(refused.status, 503);
  EXPECT_THAT(refused.body, HasSubstr("has purged 1, and could not tell the others"));
  redis.start();
  announce(R"({"url": "/a"})");
  EXPECT_EQ(other.await_metric("cache_entries", 1), 1);
}

TEST_F(CachePurge, DropsEverythingOnAGatewayThatHasMissedTooMany) {
  const RedisServer redis;
  serve("cache", fmt::format("redis: {{url: \"{}\", timeout: 5s}}", redis.url()));
  gateway.get();
  redis.command({"EVAL",
                 "local now = redis.call('TIME')[1] * 1e6 + 1e6 redis.call('HSET', KEYS[1], 'last', 1500) "
                 "for n = 501, 1500 do "
                 "redis.call('HSET', KEYS[1], n, string.format('%.0f 1 tag other', now + n)) end",
                 "1", "tidegate:v1:cache:purges"});
  EXPECT_EQ(gateway.await_metric("cache_entries", 0), 0);
}

}  // namespace
}  // namespace tidegate::test
