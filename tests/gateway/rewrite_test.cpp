#include <gmock/gmock.h>

#include "support/config_folder.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

/// The target that the upstream gets, or the refusal.
std::string rewritten(const std::string& keys, const std::string& target) {
  Backend backend;
  const TestGateway gateway(proxy_to(backend, "", keys));
  const Reply reply = gateway.get(target, {{"Cookie", "c=a&b"}});
  return reply.status == 200 ? backend.last().target : reply.summary();
}

TEST(PatternRewrite, FillsGroupsByNameAndNumber) {
  const std::string keys = "rewrite: {pattern: '^/old/(?<kind>[a-z]+)/(.*)$', path: '/new/{kind}/{2}'}";
  EXPECT_EQ(rewritten(keys, "/old/books/1/a%20b?x=%7e"), "/new/books/1/a%20b?x=%7e");
  EXPECT_EQ(rewritten(keys, "/old/1/%61"), "/old/1/%61");
  EXPECT_EQ(rewritten("match: {path: '/{id}/x'}, rewrite: {pattern: '/.(.*)', path: '{1}/{id}'}", "/7/x"),
            "/x/7");
  EXPECT_EQ(rewritten(R"(rewrite: {pattern: '/[(?<]\(?<(?<n>.*)', path: '/{n}'})", "/(<a"), "/a");
}

TEST(PatternRewrite, NeverClimbs) {
  const std::string keys = "rewrite: {pattern: '/x(.*)y(.*)', path: '/files/{1}{2}/z'}";
  for (const char* target :
       {"/x..y", "/x.y.", "/x%2e%2Ey", "/xa/.y./b", "/x.y.;", "/x.y.%2fa", "/x.y.%5Ca", "/x.y"})
    EXPECT_EQ(rewritten(keys, target), "400 bad_request") << target;
  EXPECT_EQ(rewritten(keys, "/x..ya"), "/files/..a/z");
}

TEST(PatternRewrite, NamesWhatIsWrongWithIt) {
  const auto errors = [](const std::string& keys) {
    return ConfigFolder().errors(proxy_to("a:1", "", keys));
  };
  EXPECT_THAT(errors("rewrite: {pattern: '/(a)', path: '/{2}'}"), HasSubstr("no group {2}"));
  EXPECT_THAT(errors("rewrite: {pattern: '/(a)', prefix: /}"), HasSubstr("needs a \"path\""));
  EXPECT_THAT(errors("match: {path: ['/a/{id}', /b]}, rewrite: {path: '/{id}'}"),
              HasSubstr("not every path"));
  EXPECT_THAT(errors("rewrite: {path: /a, reverse: true}"), HasSubstr("needs a \"prefix\" or a \"host\""));
  EXPECT_THAT(errors("rewrite: {query: {set: {a: '{consumer}'}}}"), HasSubstr("before the filters"));
}

TEST(ListRewrite, GoesByThePathThatMatched) {
  EXPECT_EQ(rewritten("match: {prefix: [/a, /a/b/c]}, rewrite: {prefix: /z}", "/a/b/c/d"), "/z/d");
  EXPECT_EQ(rewritten("match: {path: ['/{id}/b', '/a/{id}']}, rewrite: {path: '/{id}'}", "/a/b"), "/b");
}

TEST(QueryRewrite, LeavesOtherParametersAsTheyCame) {
  const std::string keys = "rewrite: {query: {set: {v: '2'}, add: {tag: 'a b'}, remove: [debug]}}";
  EXPECT_EQ(rewritten(keys, "/p?z=%7e+&v=1&a[]&%64ebug=1&v=3&tag=x"), "/p?z=%7e+&v=2&a[]&tag=x&tag=a%20b");
  EXPECT_EQ(rewritten(keys, "/p"), "/p?v=2&tag=a%20b");
  EXPECT_EQ(rewritten("rewrite: {query: {remove: [debug]}}", "/p?debug"), "/p");
}

TEST(QueryRewrite, KeepsAClientsTextToOneValue) {
  EXPECT_EQ(rewritten("match: {path: '/{id}'}, rewrite: {query: {set: {id: '{id}', c: '{cookie.c}', h: "
                      "'{header.X-None}'}}}",
                      "/a%26b=1?h=forged"),
            "/a%26b=1?id=a%26b%3D1&c=a%26b");
}

TEST(QueryRewrite, ShowsNoSecretInAnExplanation) {
  const ConfigFolder folder;
  folder.write("token", "a secret");
  const auto snapshot =
      folder.snapshot(proxy_to("a:1", "", "rewrite: {query: {set: {t: '${file:token}{route}'}}}"));
  EXPECT_EQ(explained(*snapshot, {"http://a/p?v=1"}).target, "/p?v=1&t=<hidden>all");
}

class ReverseRewrite : public testing::Test {
 protected:
  void mount(const std::string& rewrite, const std::string& prefix = "/app") {
    ASSERT_TRUE(
        gateway
            .reload(proxy_to(backend, "",
                             "match: {prefix: " + prefix + "}, rewrite: {reverse: true, " + rewrite + "}"))
            .ok());
  }

  std::string mapped(const std::string& name, const std::string& value) {
    backend.set_handler(answer_with({302, {{name, value}}}));
    return gateway.get("/app/x", {{"X-Forwarded-Prefix", "/forged"}}).headers.get(name);
  }

  Backend backend;
  TestGateway gateway{respond_with("ok")};
};

TEST_F(ReverseRewrite, MapsWhatNamesTheUpstreamAndNothingElse) {
  mount("prefix: /, host: inner.test");
  for (const auto& [from, to] :
       std::map<std::string, std::string>{{"/login?next=/a#b", "/app/login?next=/a#b"},
                                          {"/", "/app/"},
                                          {"/app/login", "/app/login"},
                                          {"/apple", "/app/apple"},
                                          {"http://INNER.test:80?a", "http://gateway.test/app/?a"},
                                          {"//inner.test/a", "http://gateway.test/app/a"},
                                          {"http://" + backend.address() + "/a", "http://gateway.test/app/a"},
                                          {"http://inner.test.example/a", "http://inner.test.example/a"},
                                          {"http://inner.test:81/a", "http://inner.test:81/a"},
                                          {"../a", "../a"}}) {
    EXPECT_EQ(mapped("Location", from), to);
    EXPECT_EQ(mapped("Content-Location", from), to);
  }
  EXPECT_EQ(backend.last().headers.get("X-Forwarded-Prefix"), "/app");
  EXPECT_EQ(mapped("Refresh", "5; URL = '/a'"), "5; URL = '/app/a'");
  EXPECT_EQ(mapped("Refresh", "0;url=/a"), "0;url=/app/a");
  EXPECT_EQ(mapped("Refresh", "5"), "5");
}

TEST_F(ReverseRewrite, MapsEveryPathOfAnUpstreamThatIsNotToldItsPrefix) {
  ASSERT_TRUE(gateway
                  .reload(proxy_to(backend, "",
                                   "match: {prefix: /app}, rewrite: {reverse: true, prefix: /}, "
                                   "filters: [{request_headers: {remove: X-Forwarded-Prefix}}]"))
                  .ok());
  EXPECT_EQ(mapped("Location", "/app/login"), "/app/app/login");
}

TEST_F(ReverseRewrite, MapsACookiesPathAndDomain) {
  mount("prefix: /, host: a.inner.test");
  EXPECT_EQ(mapped("Set-Cookie", "path=/; path=/; Domain=.inner.test; HttpOnly"),
            "path=/; path=/app; Domain=gateway.test; HttpOnly");
  EXPECT_EQ(mapped("Set-Cookie", "s=1; Path=/a; Domain=other.example"),
            "s=1; Path=/app/a; Domain=other.example");
  EXPECT_EQ(mapped("Set-Cookie", "__Host-s=1; Path=/; Secure"), "__Host-s=1; Path=/; Secure");
}

TEST_F(ReverseRewrite, MapsOnlyUnderTheUpstreamsPrefixAndNeverToAnotherHost) {
  mount("prefix: /inner", "/");
  EXPECT_EQ(mapped("Location", "/inner/a"), "/a");
  EXPECT_EQ(mapped("Location", "/inner"), "/");
  EXPECT_EQ(mapped("Location", "/other"), "/other");
  EXPECT_EQ(mapped("Location", "/inner//evil.example"), "/evil.example");
  EXPECT_EQ(mapped("Location", "https://gateway.test/inner/a"), "https://gateway.test/a");
}

TEST(Placeholders, GiveTheRequestAsItCameUnlessAParameterHasTheName) {
  Backend backend;
  TestGateway gateway(yaml(R"(
      upstreams: {app: {endpoints: "$1"}}
      filters: [{request_headers: {set: {X-A: "{method} {host} {path} {cookie.c}"}, default: {X-B: ours, X-C: ours}}}]
      routes:
        - {name: plain, rewrite: {prefix: /z, host: inner}, upstream: app}
        - {name: own, match: {path: "/own/{path}"}, upstream: app})",
                           backend));
  gateway.get("/a?q", {{"Cookie", "c=1"}, {"X-B", "theirs"}});
  const Headers seen = backend.last().headers;
  EXPECT_EQ(seen.get("X-A") + " " + seen.get("X-B") + " " + seen.get("X-C"),
            "GET gateway.test /a 1 theirs ours");
  gateway.get("/own/b", {{"Cookie", "c=1"}});
  EXPECT_EQ(backend.last().headers.get("X-A"), "GET gateway.test b 1");
}

TEST(Placeholders, AreNotedWhereAnEarlierReleaseSentThemAsText) {
  const auto notes = [](const char* id, const char* value) {
    return ConfigFolder().notes(
        yaml("routes: [{name: r, match: {path: '/{path}'}, respond: {}, filters: [{$1 request_headers: {set: "
             "{X-A: '$2'}}}]}]",
             id, value));
  };
  EXPECT_THAT(notes("", "{host}"), HasSubstr("{host} is a placeholder"));
  EXPECT_THAT(notes("", "{cookie.a}"), HasSubstr("{cookie.a} is a placeholder"));
  EXPECT_EQ(notes("", "{path}"), "");
  EXPECT_EQ(notes("id: a,", "{host}"), "");
}

}  // namespace
}  // namespace tidegate::test
