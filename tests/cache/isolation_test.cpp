#include "cache/cache_fixture.hpp"
#include "support/tokens.hpp"

namespace tidegate::test {
namespace {

const Header for_everyone{"Cache-Control", "public, max-age=3600"};
const std::string consumers = "consumers: {acme: {api_keys: [key-of-alice, key-of-bob]}}";

class CacheIsolation : public CacheTest {
 protected:
  /// Each must get a reply of its own, and the same one when it asks again.
  void expect_apart(const std::vector<Request>& requests) const {
    const int first = backend.count();
    for (int round = 0; round < 2; ++round) {
      for (int i = 0; const Request& request : requests)
        EXPECT_EQ(gateway.fetch(request).body, std::to_string(first + i++)) << round;
    }
  }

  void expect_never_stored(const Request& request, const std::string& detail) const {
    const int first = backend.count();
    for (int i = 0; i < 2; ++i) {
      const Reply reply = gateway.fetch(request);
      EXPECT_EQ(reply.body, std::to_string(first + i));
      EXPECT_THAT(cache_status(reply), testing::EndsWith("detail=" + detail));
    }
  }

  static Request with(const std::string& name, const std::string& value) {
    return {.headers = {{name, value}}};
  }
};

TEST_F(CacheIsolation, KeepsCredentialsApartThatTheFilterRemoved) {
  serve("{api_key: {query: key, optional: true}}, cache", consumers);
  expect_apart({{},
                with("X-API-Key", "key-of-alice"),
                with("X-API-Key", "key-of-bob"),
                {.headers = {{"X-API-Key", "key-of-bob"}, {"Authorization", "Bearer a"}}}});
  EXPECT_EQ(body_of("/?key=key-of-bob"), "2");
}

TEST_F(CacheIsolation, KeepsTokensOfOneSubjectApart) {
  const std::string secret = "a-signing-secret-of-at-least-32-bytes";
  serve("{any_of: [{jwt: {secret: " + secret + ", cookie: token}}]}, cache");
  expect_apart({with("Cookie", "token=" + hs256_token(secret, claims({{"role", "user"}}))),
                with("Cookie", "token=" + hs256_token(secret, claims({{"role", "admin"}})))});
}

TEST_F(CacheIsolation, SharesWhatIsPublicAmongThoseWhoPass) {
  serve("api_key, cache", consumers);
  for (const std::string directives : {"public, max-age=60", "s-maxage=60"}) {
    backend.set_handler(numbered({{"Cache-Control", directives}}));
    const std::string target = "/" + directives.substr(0, 3);
    EXPECT_EQ(body_of(target, {{"X-API-Key", "key-of-alice"}}),
              body_of(target, {{"X-API-Key", "key-of-bob"}}));
    EXPECT_EQ(gateway.get(target).status, 401);
  }
  for (const Headers& head : {Headers{{"Cache-Control", "max-age=60, must-revalidate"}},
                              Headers{for_everyone, {"Vary", "X-API-Key"}}}) {
    purge(R"({"all": true})");
    backend.set_handler(numbered(head));
    expect_apart({with("X-API-Key", "key-of-alice"), with("X-API-Key", "key-of-bob")});
  }
}

TEST_F(CacheIsolation, StoresOnlyPublicRepliesWhereNoCredentialIsKnown) {
  const Backend auth;
  for (const std::string filter :
       {"{forward_auth: auth}", R"({lua: {code: 'function on_request(r) r:set_consumer("acme") end'}})"}) {
    ASSERT_TRUE(gateway
                    .reload(yaml(R"(
        upstreams: {app: {endpoints: ["$1"]}, auth: {endpoints: ["$2"]}}
        routes: [{name: all, upstream: app, filters: [$3, cache]}]
        )",
                                 backend, auth, filter))
                    .ok());
    backend.set_handler(numbered());
    expect_never_stored(with("Cookie", "session=a"), "credential");
    backend.set_handler(numbered({for_everyone}));
    expect_apart({with("Cookie", "session=a")});
  }
}

TEST_F(CacheIsolation, LeavesAnAuthorizationThatItHasNotVerifiedToTheUpstream) {
  serve();
  gateway.get();
  expect_never_stored(with("Authorization", "Bearer a"), "credential");
  Client signed_in = gateway.client();
  signed_in.get("/", {{"Authorization", "NTLM a"}});
  EXPECT_EQ(cache_status(signed_in.get()), "fwd=bypass; detail=connection-auth");
}

TEST_F(CacheIsolation, NeverSharesACookieOrAReplyThatVariesByAll) {
  serve();
  backend.set_handler(numbered({for_everyone, {"Set-Cookie", "a=b"}}));
  expect_never_stored({}, "set-cookie");
  backend.set_handler(numbered({for_everyone, {"Vary", "*"}}));
  expect_never_stored({}, "vary");
}

TEST_F(CacheIsolation, GivesTheCookieOfA304ToItsOwnClientAlone) {
  serve();
  backend.set_handler(numbered({for_an_hour, past_its_hour, {"ETag", "\"a\""}}));
  gateway.get();
  backend.set_handler(answer_with({304, {for_an_hour, {"Set-Cookie", "a=b"}}}));
  EXPECT_EQ(gateway.get().headers.get("Set-Cookie"), "a=b");
  backend.set_handler(numbered());
  EXPECT_FALSE(gateway.get().headers.has("Set-Cookie"));
}

TEST_F(CacheIsolation, KeepsCookiesApartUnlessTheUpstreamAskedForCaching) {
  serve("{cache: {ttl: 1h}}");
  EXPECT_EQ(body_of("/stated", {{"Cookie", "a=1"}}), body_of("/stated", {{"Cookie", "a=2"}}));
  backend.set_handler(numbered({}));
  expect_apart({{}, with("Cookie", "a=1"), with("Cookie", "a=2"), with("X-API-Key", "a")});
  purge(R"({"all": true})");
  expect_apart({with("X-Auth-Token", "a"), with("X-Auth-Token", "b"), {}});
}

TEST_F(CacheIsolation, StoresNoVerdictOnAParameterThatTheKeyLacks) {
  serve("{cache: {ignore_query: utm_*}}");
  for (const int status : {301, 414}) {
    backend.set_handler(numbered({for_an_hour}, status));
    expect_never_stored({.target = "/?utm_a=1"}, "status");
  }
}

TEST_F(CacheIsolation, KeepsApartWhatALaterFilterWillAdd) {
  serve(R"(cache, {request_headers: {set: {X-User: "{header.X-Org}"}}})");
  expect_apart({{}, with("X-Org", "a"), with("X-Org", "b")});
  serve(R"(cache, {lua: {code: 'function on_request(r) r:set_header("X-User", r:header("X-Org")) end'}})");
  expect_never_stored(with("X-Org", "a"), "changed-request");
  serve(
      R"(cache, {request_headers: {set: {X-Fixed: 1}}}, {lua: {code: 'function on_response(r) r:set_header("X-Done", "1") end'}})");
  expect_apart({{}});
}

TEST_F(CacheIsolation, KeepsHostsPortsSpellingsAndOverridesApart) {
  serve();
  expect_apart({{},
                {.host = "other.test"},
                {.host = "gateway.test:8080"},
                {.host = "gateway.test:443"},
                {.host = "GATEWAY.test"},
                {.target = "/a"},
                {.target = "/%61"},
                {.target = "//a"},
                {.target = "/a?"},
                {.target = "/a?b"},
                with("X-Original-URL", "/admin"),
                with("X_HTTP_Method_Override", "DELETE")});
  EXPECT_EQ(body_of("/", {{"X-Forwarded-Host", "evil.test"}}), "0");
}

TEST_F(CacheIsolation, KeepsApartWhatATrustedProxyForwards) {
  serve("cache", "server: {trusted_proxies: [127.0.0.0/8]}");
  expect_apart({{},
                with("X-Forwarded-Host", "a.test"),
                with("X-Forwarded-Proto", "https"),
                with("X-Forwarded-Port", "1"),
                with("X-Forwarded-Prefix", "/a"),
                with("Forwarded", "for=192.0.2.1;host=a.test")});
  EXPECT_EQ(body_of("/", {{"X-Forwarded-For", "192.0.2.9"}, {"X-Real-IP", "192.0.2.9"}}), "0");
  EXPECT_EQ(body_of("/", {{"Forwarded", "for=192.0.2.9;host=a.test"}}), "5");
}

TEST_F(CacheIsolation, BypassesAGetWithABody) {
  serve();
  expect_never_stored({.body = "a"}, "body");
  expect_apart({{}});
  expect_never_stored({.body = "a"}, "body");
}

TEST_F(CacheIsolation, KeepsApartWhatEarlierFiltersAdded) {
  for (
      const std::string filter :
      {R"({request_headers: {set: {X-User: "{header.X-Token}", X-Trace: "t-{request_id}", X-From: "{client_ip}"}, remove: [X-Token]}})",
       R"({lua: {code: 'function on_request(r) r:set_header("X-User", r:header("X-Token")) end'}})",
       R"({request_headers: {set: {Authorization: "Bearer {header.X-Token}"}}})"}) {
    serve(filter + ", cache");
    expect_apart({with("X-Token", "a"),
                  with("X-Token", "b"),
                  {.headers = {{"X-Token", "c"}, {"X-User", "c"}}},
                  {.headers = {{"X-Token", "d"}, {"X-User", "d"}}}});
    EXPECT_EQ(cache_status(gateway.client({.from = "127.0.0.2"}).fetch(with("X-Token", "a"))), "hit")
        << filter;
  }
}

TEST_F(CacheIsolation, DoesNotStoreWhatDependsOnALaterFiltersEdit) {
  serve(R"(cache, {request_headers: {set: {Authorization: "Bearer {cookie.user}"}}})");
  expect_never_stored(with("Cookie", "user=a"), "credential");
  backend.set_handler(numbered({for_everyone, {"Vary", "X-User"}}));
  for (const std::string filter :
       {R"({request_headers: {set: {X-User: "{cookie.user}"}}})",
        R"({lua: {code: 'function on_request(r) r:set_header("X-User", r:cookie("user")) end'}})",
        R"({lua: {code: 'function on_request(r) r:set_path("/" .. r:cookie("user")) end'}})"}) {
    serve("cache, " + filter);
    expect_never_stored(with("Cookie", "user=a"), "changed-request");
  }
}

TEST_F(CacheIsolation, NeverServesAnothersRequestIdOrLimitHeaders) {
  const std::string limit = "{rate_limit: {name: each, limit: 9, per: 1h}}";
  backend.set_handler(numbered({for_an_hour, {"X-Request-Id", "upstream"}, {"X-RateLimit-Remaining", "99"}}));
  serve(R"(cache, {response_headers: {set: {X-Id: "{request_id}", X-Fixed: 1}}}, )" + limit);
  const Reply miss = gateway.get("/", {{"X-Request-Id", "first"}});
  EXPECT_EQ(miss.headers.get("X-Id"), "first");
  EXPECT_EQ(miss.headers.get("X-RateLimit-Remaining"), "8");
  const Reply hit = gateway.get("/", {{"X-Request-Id", "second"}});
  EXPECT_EQ(hit.headers.get("X-Request-Id"), "second");
  EXPECT_EQ(hit.headers.get("X-Fixed"), "1");
  for (const char* name : {"X-Id", "RateLimit", "RateLimit-Policy", "X-RateLimit-Remaining"})
    EXPECT_FALSE(hit.headers.has(name)) << name;

  serve(limit + ", cache");
  for (const char* remaining : {"7", "6"})
    EXPECT_EQ(gateway.get().headers.get("X-RateLimit-Remaining"), remaining);
}

}  // namespace
}  // namespace tidegate::test
