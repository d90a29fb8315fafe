#include <map>
#include <string>

#include <boost/json.hpp>
#include <gmock/gmock.h>

#include "support/log_capture.hpp"
#include "support/tokens.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

const std::string secret = "a-signing-secret-of-at-least-32-bytes";

Request bearing(const std::string& token) {
  return {.headers = {{"Authorization", "Bearer " + token}}};
}

std::string by_secret(const std::string& keys = "") {
  return "{jwt: {secret: " + secret + keys + "}}";
}

/// The status for a well-signed token whose claims have these changes.
int status_with(const TestGateway& gateway, const boost::json::object& changes) {
  return gateway.fetch(bearing(hs256_token(secret, claims(changes)))).status;
}

TEST(TokenAuth, PassesTheSubjectAndClaimsOn) {
  Backend backend;
  TestGateway gateway(proxy_behind(
      by_secret() + ", {request_headers: {set: {X-User: \"{consumer}\", X-Plan: \"{claim.plan}\"}}}",
      backend));

  ASSERT_EQ(status_with(gateway, {{"plan", "gold"}}), 200);
  EXPECT_EQ(backend.last().headers.get("X-User"), "alice");
  EXPECT_EQ(backend.last().headers.get("X-Plan"), "gold");

  ASSERT_EQ(status_with(gateway, {{"plan", "gold\r\nX-Extra: 1"}}), 200);
  EXPECT_FALSE(backend.last().headers.has("X-Plan") || backend.last().headers.has("X-Extra"));
}

TEST(TokenAuth, RefusesWhatIsNotWellSigned) {
  TestGateway gateway(respond_behind(by_secret()));
  const std::string good = hs256_token(secret);
  const std::string signature = good.substr(good.rfind('.'));
  ASSERT_EQ(gateway.fetch(bearing(good)).status, 200);
  const std::map<std::string, std::string> tokens = {
      {"not a token", "abc"},
      {"empty parts", ".."},
      {"another secret", hs256_token(secret + "x")},
      {"no signature", good.substr(0, good.rfind('.') + 1)},
      {"short signature", good.substr(0, good.size() - 4)},
      {"a fourth part", good + ".abc"},
      {"unsigned", signing_input({{"alg", "none"}}, claims()) + "."},
      {"other claims",
       signing_input({{"alg", "HS256"}, {"typ", "JWT"}}, claims({{"sub", "bob"}})) + signature},
  };

  for (const auto& [flaw, token] : tokens)
    EXPECT_EQ(gateway.fetch(bearing(token)).summary(), "401 unauthorized") << flaw;
  EXPECT_THAT(gateway.get().headers.get("WWW-Authenticate"), StartsWith("Bearer"));
}

TEST(TokenAuth, ChecksTimesWithLeeway) {
  TestGateway gateway(respond_behind(by_secret(", leeway: 5m")));

  EXPECT_EQ(status_with(gateway, {{"exp", in_seconds(-100)}}), 200);
  EXPECT_EQ(status_with(gateway, {{"exp", in_seconds(-400)}}), 401);
  EXPECT_EQ(status_with(gateway, {{"nbf", in_seconds(100)}}), 200);
  EXPECT_EQ(status_with(gateway, {{"nbf", in_seconds(400)}}), 401);
  EXPECT_EQ(status_with(gateway, {{"exp", "never"}}), 401);
}

TEST(TokenAuth, StopsAcceptingAKnownTokenWhenItExpires) {
  TestGateway gateway(respond_behind(by_secret(", leeway: 0s")));
  const Request request = bearing(hs256_token(secret, claims({{"exp", in_seconds(3)}})));
  Client client = gateway.client();

  EXPECT_EQ(client.fetch(request).status, 200);
  EXPECT_TRUE(eventually([&] { return client.fetch(request).status == 401; }));
}

TEST(TokenAuth, ChecksIssuerAndAudience) {
  TestGateway gateway(respond_behind(by_secret(", issuer: idp, audience: shop")));

  EXPECT_EQ(status_with(gateway, {{"iss", "idp"}, {"aud", "shop"}}), 200);
  EXPECT_EQ(status_with(gateway, {{"iss", "idp"}, {"aud", boost::json::array{"mail", "shop", "news"}}}), 200);
  EXPECT_EQ(status_with(gateway, {{"iss", "idp"}, {"aud", "mail"}}), 401);
  EXPECT_EQ(status_with(gateway, {{"iss", "other"}, {"aud", "shop"}}), 401);
  EXPECT_EQ(status_with(gateway, {{"iss", "idp"}}), 401);
}

TEST(TokenAuth, HoldsAKnownTokenToTheClaimsThatEachRouteRequires) {
  TestGateway gateway(yaml(R"(
    routes:
      - {name: all, filters: [$1], respond: {status: 200}}
      - {name: staff, match: {path: /staff}, filters: [$2], respond: {status: 200}})",
                           by_secret(), by_secret(", require: {role: staff}")));
  const Headers guest = bearing(hs256_token(secret, claims({{"role", "guest"}}))).headers;
  const Headers staff = bearing(hs256_token(secret, claims({{"role", "staff"}}))).headers;
  Client client = gateway.client();

  EXPECT_EQ(client.get("/", guest).status, 200);
  EXPECT_EQ(client.get("/staff", guest).summary(), "403 forbidden");
  EXPECT_EQ(client.get("/staff", guest).headers.get("WWW-Authenticate"),
            R"(Bearer realm="tidegate", error="insufficient_scope")");
  EXPECT_EQ(client.get("/staff", staff).status, 200);
}

TEST(TokenAuth, KeysALimitByAClaim) {
  TestGateway gateway(
      respond_behind(by_secret() + ", " + limit_of("limit: 1, per: 1h, key: \"claim:team\"")));

  EXPECT_EQ(status_with(gateway, {{"team", "red"}}), 200);
  EXPECT_EQ(status_with(gateway, {{"team", "red"}, {"sub", "bob"}}), 429);
  EXPECT_EQ(status_with(gateway, {{"team", "blue"}}), 200);
}

TEST(TokenAuth, LetsTheKeyDecideTheAlgorithm) {
  const TempDir dir;
  const RsaSigner signer("one");
  const std::string file = dir.write("key.pem", signer.public_pem()).string();
  TestGateway gateway(respond_behind("{jwt: {public_key: \"" + file + "\"}}"));

  EXPECT_EQ(gateway.fetch(bearing(signer.token())).status, 200);
  EXPECT_EQ(gateway.fetch(bearing(hs256_token(signer.public_pem()))).status, 401);
  EXPECT_EQ(gateway.fetch(bearing(RsaSigner("one").token())).status, 401);
}

TEST(TokenAuth, RereadsAKeySetFileOnReload) {
  const TempDir dir;
  const RsaSigner old_key("old");
  const RsaSigner new_key("new");
  const std::string filter =
      "{jwt: {jwks_file: \"" + dir.write("keys.json", old_key.jwks()).string() + "\"}}";
  const Request known = bearing(old_key.token());
  TestGateway gateway(respond_behind(filter));
  ASSERT_EQ(tally(gateway, 4, known), (Tally{{"200 ok", 4}}));

  dir.write("keys.json", new_key.jwks());
  ASSERT_TRUE(gateway.reload(respond_behind(filter)).ok());

  EXPECT_EQ(tally(gateway, 4, known), (Tally{{"401 unauthorized", 4}}));
  EXPECT_EQ(gateway.fetch(bearing(new_key.token())).status, 200);
}

TEST(TokenAuth, NeedsExactlyOneSourceOfKeys) {
  EXPECT_THAT(start_error(respond_behind("{jwt: {issuer: idp}}")), HasSubstr("jwks_url"));
  EXPECT_THAT(start_error(respond_behind("{jwt: {secret: \"\"}}")), HasSubstr("secret"));
  EXPECT_THAT(start_error(respond_behind(by_secret(", jwks_file: keys.json"))), HasSubstr("jwks_file"));
}

class RemoteKeySet : public testing::Test {
 protected:
  std::string by_url(const std::string& keys = "") const {
    return respond_behind("{jwt: {jwks_url: \"http://" + provider.address() + "/keys\"" + keys + "}}");
  }

  static bool comes_to(const TestGateway& gateway, int status, const std::string& token) {
    return eventually([&] { return gateway.fetch(bearing(token)).status == status; });
  }

  const RsaSigner first_key{"first"};
  Backend provider{answer(first_key.jwks())};
};

TEST_F(RemoteKeySet, ServesTheVeryFirstRequest) {
  TestGateway gateway(by_url());

  EXPECT_EQ(gateway.fetch(bearing(first_key.token())).summary(), "200 ok");
  EXPECT_EQ(provider.last().target, "/keys");
}

TEST_F(RemoteKeySet, FollowsARotation) {
  TestGateway gateway(by_url());
  const std::string old_token = first_key.token();
  ASSERT_TRUE(comes_to(gateway, 200, old_token));
  const RsaSigner second_key("second");

  provider.set_handler(answer(second_key.jwks()));

  EXPECT_TRUE(comes_to(gateway, 200, second_key.token()));
  EXPECT_EQ(tally(gateway, 4, bearing(old_token)), (Tally{{"401 unauthorized", 4}}));
}

TEST_F(RemoteKeySet, IsFetchedAtMostOnceASecondForUnknownKeys) {
  const Stopwatch watch;
  TestGateway gateway(by_url());
  ASSERT_TRUE(comes_to(gateway, 200, first_key.token()));

  for (int i = 0; i < 50; ++i)
    EXPECT_EQ(gateway.fetch(bearing(first_key.token_as("unknown" + std::to_string(i)))).status, 401);

  EXPECT_LE(provider.count(), 2 + watch.seconds());
}

TEST_F(RemoteKeySet, OutlastsAFailedFetchAndAReload) {
  TestGateway gateway(by_url());
  ASSERT_TRUE(comes_to(gateway, 200, first_key.token()));
  const Request unknown = bearing(first_key.token_as("unknown"));

  for (const Handler& broken : {answer("down", 503), answer("<html>")}) {
    provider.set_handler(broken);
    const int before = provider.count();
    ASSERT_TRUE(
        eventually([&] { return gateway.fetch(unknown).status != 200 && provider.count() > before; }));
  }
  provider.stop();
  ASSERT_TRUE(gateway.reload(by_url(", leeway: 1m")).ok());

  EXPECT_EQ(gateway.fetch(bearing(first_key.token(claims({{"sub", "bob"}})))).status, 200);
}

TEST_F(RemoteKeySet, OutlastsAnEditOfItsRefreshInterval) {
  TestGateway gateway(by_url());
  ASSERT_TRUE(comes_to(gateway, 200, first_key.token()));
  provider.stop();

  ASSERT_TRUE(gateway.reload(by_url(", jwks_refresh: 1h")).ok());

  EXPECT_EQ(gateway.fetch(bearing(first_key.token(claims({{"sub", "bob"}})))).summary(), "200 ok");
}

TEST_F(RemoteKeySet, FollowsAShorterRefreshIntervalWithoutWaitingOutTheOldOne) {
  TestGateway gateway(by_url(", jwks_refresh: 1h"));
  ASSERT_TRUE(comes_to(gateway, 200, first_key.token()));
  const int before = provider.count();

  ASSERT_TRUE(gateway.reload(by_url(", jwks_refresh: 1s")).ok());

  EXPECT_TRUE(provider.await(before + 2));
}

TEST_F(RemoteKeySet, ThatHasBecomeEmptyLetsNobodyIn) {
  TestGateway gateway(by_url(", jwks_refresh: 1s"));
  const std::string token = first_key.token();
  ASSERT_TRUE(comes_to(gateway, 200, token));

  provider.set_handler(answer(R"({"keys": []})"));

  ASSERT_TRUE(comes_to(gateway, 503, token));
  EXPECT_EQ(tally(gateway, 2, bearing(token)), (Tally{{"503 auth_unavailable", 2}}));

  provider.set_handler(answer(first_key.jwks()));
  EXPECT_TRUE(comes_to(gateway, 200, token));
}

TEST_F(RemoteKeySet, ThatWasNeverFetchedLetsNobodyIn) {
  provider.stop();
  TestGateway gateway(by_url());
  EXPECT_EQ(gateway.fetch(bearing(first_key.token())).summary(), "503 auth_unavailable");

  provider.start();

  EXPECT_TRUE(comes_to(gateway, 200, first_key.token()));
}

std::string jwks_with(const RsaSigner& signer, const boost::json::object& changes) {
  boost::json::value set = boost::json::parse(signer.jwks());
  for (const auto& change : changes) set.at("keys").at(0).as_object()[change.key()] = change.value();
  return boost::json::serialize(set);
}

TEST_F(RemoteKeySet, IsAskedForByItsMediaTypeAndThroughRedirects) {
  const Backend home([&](Exchange& exchange) {
    const Request& request = exchange.request();
    if (request.target == "/a/b/old")
      return exchange.reply({.status = 307, .headers = {{"Location", "../new?v=2"}}});
    const bool accepted = request.headers.get("Accept").find("application/jwk-set+json") != std::string::npos;
    exchange.reply(
        {.status = accepted && request.target == "/a/new?v=2" ? 200 : 406, .body = first_key.jwks()});
  });
  provider.set_handler(
      answer_with({.status = 301, .headers = {{"Location", "http://" + home.address() + "/a/b/old"}}}));

  EXPECT_TRUE(comes_to(TestGateway(by_url()), 200, first_key.token()));
}

TEST_F(RemoteKeySet, FollowsNoRedirectOutOfTlsOrInACircle) {
  const LogCapture log;
  const Backend secure(
      answer_with({.status = 302, .headers = {{"Location", "http://" + provider.address()}}}),
      {.tls = ServerTls{}});
  const TestGateway downgraded(
      respond_behind(yaml("{jwt: {jwks_url: \"https://$1/\", tls: {ca: $2}}}", secure, authority().ca())));
  EXPECT_NE(log.await("from https:// to http://"), "");
  EXPECT_EQ(provider.count(), 0);

  provider.set_handler(answer_with({.status = 302, .headers = {{"Location", "/keys"}}}));
  const TestGateway circling(by_url());
  EXPECT_NE(log.await("more than 5 redirects"), "");
}

TEST_F(RemoteKeySet, FollowsARotationOfAKeyWithoutAnId) {
  const RsaSigner before("");
  const RsaSigner after("");
  provider.set_handler(answer(before.jwks()));
  TestGateway gateway(by_url());
  ASSERT_TRUE(comes_to(gateway, 200, before.token()));

  provider.set_handler(answer(after.jwks()));

  EXPECT_TRUE(comes_to(gateway, 200, after.token()));
  EXPECT_EQ(gateway.fetch(bearing(before.token())).status, 401);
}

TEST_F(RemoteKeySet, HonoursKeyOpsAndSaysWhyNoKeyIsUsable) {
  const LogCapture log;
  provider.set_handler(answer(jwks_with(first_key, {{"key_ops", boost::json::array{"encrypt"}}})));
  TestGateway gateway(by_url());

  EXPECT_EQ(gateway.fetch(bearing(first_key.token())).summary(), "503 auth_unavailable");
  EXPECT_THAT(log.await("no usable key"), HasSubstr(R"(key "first" lacks "verify" in its key_ops)"));

  provider.set_handler(answer(jwks_with(first_key, {{"key_ops", boost::json::array{"verify"}}})));
  EXPECT_TRUE(comes_to(gateway, 200, first_key.token()));
}

TEST(TokenAuth, PassesNumbersOnAsTheyWereWritten) {
  Backend backend;
  TestGateway gateway(
      proxy_behind(by_secret(", require: {level: 1.5}") +
                       R"(, {request_headers: {set: {X-Seen: "{consumer} {claim.level} {claim.list}"}}})",
                   backend));
  for (const std::string sub : {"42", "108123456789012345678", "108123456789012345679"}) {
    const std::string payload = R"({"manager": 108123456789012345677, "sub": )" + sub +
                                R"(, "note": "a \"-\" 2.50", "level": 1.5, "list": [0.1, {"a": -2.25}]})";

    ASSERT_EQ(gateway.fetch(bearing(hs256_token_of(secret, payload))).status, 200);

    EXPECT_EQ(backend.last().headers.get("X-Seen"), sub + R"( 1.5 0.1,{"a":-2.25})");
  }
}

}  // namespace
}  // namespace tidegate::test
