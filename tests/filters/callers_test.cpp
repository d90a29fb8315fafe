#include <boost/json/serialize.hpp>
#include <gmock/gmock.h>

#include "filters/caller_fixture.hpp"
#include "support/config_folder.hpp"
#include "support/files.hpp"

namespace tidegate::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST_F(Callers, AKeyGivesItsConsumersPlanAndGroupsAndItsOwnId) {
  const TestGateway gateway(behind("api_key"));
  EXPECT_EQ(gateway.fetch(with_key_of("acme")).summary(), "200 acme/pro/partners,eu");
  const auto line = gateway.access_log().at(0);
  EXPECT_EQ(line.at("plan"), "pro");
  EXPECT_EQ(line.at("credential"), "2026");
  EXPECT_EQ(
      gateway.get("/", {{"X-API-Key", "hobbyist-key"}, {"X-Plan", "pro"}, {"X_Groups", "eu"}}).summary(),
      "200 hobbyist//");
  EXPECT_FALSE(backend.last().headers.has("X_Groups"));
}

TEST_F(Callers, AnExpiredKeyIsRefusedAndTheLogSaysWhose) {
  const TestGateway gateway(behind("api_key"));
  EXPECT_EQ(gateway.fetch(with_key_of("acme-old")).summary(), "401 unauthorized");
  EXPECT_THAT(serialize(gateway.access_log().at(0)), HasSubstr("an expired API key of acme"));
}

TEST_F(Callers, AKeyMayStandBehindAScheme) {
  const TestGateway gateway(behind("{api_key: {scheme: Bearer}}"));
  EXPECT_EQ(gateway.get("/", {{"Authorization", "bearer globex-key"}}).summary(), "200 globex/enterprise/");
  EXPECT_FALSE(backend.last().headers.has("Authorization"));
  EXPECT_EQ(gateway.get("/", {{"Authorization", "globex-key"}}).headers.get("WWW-Authenticate"),
            R"(Bearer realm="tidegate")");
}

TEST_F(Callers, OptionalPassesNoCredentialAndRefusesAMalformedOne) {
  const TestGateway gateway(behind(jwt_with("optional: true")));
  EXPECT_EQ(gateway.get("/", {{"X-Consumer", "acme"}}).summary(), "200 //");
  EXPECT_EQ(gateway.get("/", {{"Authorization", "Digest x"}}).summary(), "200 //");
  for (const Headers& wrong :
       {Headers{bearer("x")}, Headers{{"Authorization", "Bearer"}}, Headers{{"Authorization", "Bearer\tx"}},
        Headers{{"Authorization", "Digest x"}, bearer("x")}})
    EXPECT_EQ(gateway.get("/", wrong).status, 401) << wrong.get("Authorization");
}

TEST_F(Callers, OptionalLeavesTheUpstreamNoKeyThatWasNotChecked) {
  const TestGateway gateway(behind("{api_key: {optional: true, query: key, forward: true}}"));
  ASSERT_EQ(gateway.get("/?key=&key=forged&a=1", {{"X-API-Key", ""}, {"X-API-Key", "forged"}}).summary(),
            "200 //");
  EXPECT_EQ(backend.last().target, "/?a=1");
  EXPECT_FALSE(backend.last().headers.has("X-API-Key"));
  ASSERT_EQ(gateway.get("/?key=forged", {{"X-API-Key", "acme-key"}, {"X-API-Key", "forged"}}).status, 200);
  EXPECT_EQ(backend.last().target, "/");
  EXPECT_EQ(backend.last().headers.get("X-API-Key"), "acme-key");
}

TEST_F(Callers, ATokenGetsAPlanFromItsClaimsOrItsSubjectAndNeverFromItsName) {
  const TestGateway gateway(behind(jwt_with("plan_claim: tier, groups_claim: roles")));
  const auto as = [&](const boost::json::object& said) {
    return gateway.get("/", {bearer(token_of(said))}).body;
  };
  EXPECT_EQ(as({{"sub", "acme"}}), "acme//");
  EXPECT_EQ(as({{"tier", "gold"}, {"roles", {"a", "b,c"}}}), "alice/gold/a,b%2Cc");
  EXPECT_EQ(as({{"sub", "auth0|42"}, {"tier", "gold"}, {"roles", {"eu", "ops"}}}),
            "acme/pro/partners,eu,ops");
}

TEST_F(Callers, ASubjectHoldsOnlyForItsIssuer) {
  const TestGateway gateway(
      behind("{jwt: {secret: " + token_secret + ", issuer: [login, other], consumer_prefix: 'user:'}}"));
  EXPECT_EQ(gateway.get("/", {bearer(token_of({{"sub", "auth0|42"}, {"iss", "other"}}))}).body,
            "user:auth0|42//");
  EXPECT_EQ(gateway.get("/", {bearer(token_of({{"sub", "auth0|42"}}))}).body, "acme/pro/partners,eu");
}

TEST_F(Callers, ATokenInACookieOrTheQueryIsTheOnlyOneThatGoesOnAndIsNotLogged) {
  const TestGateway gateway(behind(jwt_with("cookie: session, query: access_token")) +
                            "log: {fields: {one: '{cookie.session}', all: '{header.Cookie}'}}\n");
  const std::string token = token_of({});
  EXPECT_EQ(gateway.get("/?access_token=" + token + "&access_token=forged").body, "alice//");
  EXPECT_EQ(backend.last().target, "/?access_token=" + token);
  EXPECT_EQ(
      gateway.get("/?access_token=forged", {{"Cookie", "a=1; session=" + token + "; session=forged"}}).body,
      "alice//");
  EXPECT_EQ(backend.last().target, "/");
  EXPECT_EQ(backend.last().headers.get("Cookie"), "a=1; session=" + token);
  for (const auto& line : gateway.access_log(2)) EXPECT_THAT(serialize(line), Not(HasSubstr(token)));
}

TEST_F(Callers, AnyOfRefusesWithEveryChallenge) {
  const TestGateway gateway(behind("{any_of: [api_key, basic_auth, " + jwt_with() + "]}"));
  EXPECT_THAT(gateway.get("/", {bearer("x")}).headers.all("WWW-Authenticate"),
              ElementsAre(HasSubstr("ApiKey"), HasSubstr("Basic"), HasSubstr("invalid_token")));
}

TEST_F(Callers, AnyOfTellsAKeyFromATokenInOneHeader) {
  const TestGateway gateway(behind("{any_of: [{api_key: {scheme: Bearer}}, " + jwt_with() + "]}"));
  const Header token = bearer(token_of({}));
  EXPECT_EQ(gateway.get("/", {token}).body, "alice//");
  EXPECT_EQ(backend.last().headers.get("Authorization"), token.second);
  EXPECT_EQ(gateway.get("/", {bearer("globex-key")}).body, "globex/enterprise/");
  EXPECT_FALSE(backend.last().headers.has("Authorization"));
}

TEST_F(Callers, AnyOfIsUnavailableOnlyIfNothingElseVerifies) {
  const ClosedPort nowhere;
  const TestGateway gateway(
      behind(yaml("{any_of: [{jwt: {jwks_url: 'http://$1/', audience: a}}, api_key]}", nowhere)));
  const Header token = bearer(token_of({}));
  EXPECT_EQ(gateway.get("/", {token, {"X-API-Key", "wrong"}}).summary(), "503 auth_unavailable");
  EXPECT_EQ(gateway.get("/", {token, {"X-API-Key", "globex-key"}}).summary(), "200 globex/enterprise/");
  EXPECT_FALSE(backend.last().headers.has("Authorization"));
}

TEST_F(Callers, RequireNeedsEachKeyByAnyOfItsValues) {
  const auto statuses = [&](const std::string& rule) {
    const TestGateway gateway(behind("{any_of: [api_key, " + jwt_with("optional: true, plan_claim: tier") +
                                     "]}, {require: {" + rule + "}}"));
    const Header token =
        bearer(token_of({{"sub", "globex"}, {"tier", "pro"}, {"scope", "read orders:write"}}));
    return std::vector{gateway.fetch(with_key_of("acme")).status, gateway.fetch(with_key_of("globex")).status,
                       gateway.get("/", {token}).status, gateway.get().status};
  };
  EXPECT_THAT(statuses("plans: [pro, gold], groups: []"), ElementsAre(200, 403, 200, 403));
  EXPECT_THAT(statuses("plans: pro, groups: [us, eu]"), ElementsAre(200, 403, 403, 403));
  EXPECT_THAT(statuses("consumers: [globex]"), ElementsAre(403, 200, 403, 403));
  EXPECT_THAT(statuses("claims: {scope: ['orders:write', admin]}"), ElementsAre(403, 403, 200, 403));
}

TEST_F(Callers, AnAuthServiceNamesTheCallerAndSetsCookiesOnTheClient) {
  const Backend auth(answer_with(
      {.headers = {{"X-User", "bob"}, {"X-Roles", "a, b"}, {"Set-Cookie", "s=1"}, {"Set-Cookie", "t=2"}}}));
  const TestGateway gateway(
      behind("{forward_auth: {upstream: auth, reply_headers: [Set-Cookie], consumer_header: X-User, "
             "plan_header: X-Tier, groups_header: X-Roles}}",
             auth));
  const Reply reply = gateway.get("/", {{"X-Tier", "pro"}});
  EXPECT_EQ(reply.body, "bob//a,b");
  EXPECT_THAT(reply.headers.all("Set-Cookie"), ElementsAre("s=1", "t=2"));
  EXPECT_FALSE(backend.last().headers.has("Set-Cookie"));
  EXPECT_FALSE(auth.last().headers.has("X-Tier"));
}

TEST_F(Callers, AnAuthServiceThatIsNotAskedStillKeepsItsHeadersFromTheClient) {
  const Backend auth(answer_with({.status = 302, .headers = {{"Location", "/login"}}}));
  const std::string service =
      "{forward_auth: {upstream: auth, copy_headers: [X-User], credentials: ['cookie:sid']";
  TestGateway gateway(behind("{any_of: [api_key, " + service + "}}]}", auth));
  EXPECT_EQ(
      gateway.get("/", {{"X-API-Key", "acme-key"}, {"X-User", "root"}, {"Cookie", "sid=1; a=2"}}).status,
      200);
  EXPECT_FALSE(backend.last().headers.has("X-User"));
  EXPECT_EQ(backend.last().headers.get("Cookie"), "a=2");
  EXPECT_EQ(auth.count(), 0);
  EXPECT_EQ(gateway.get().headers.get("Location"), "/login");
  EXPECT_EQ(gateway.fetch(with_key_of("nobody")).status, 401);

  ASSERT_TRUE(gateway.reload(behind(service + ", optional: true}}", auth)).ok());
  EXPECT_EQ(gateway.get("/", {{"X-User", "root"}, {"Cookie", "a=2"}}).status, 200);
  EXPECT_FALSE(backend.last().headers.has("X-User"));
  EXPECT_EQ(gateway.get("/", {{"Cookie", "sid=1"}}).status, 302);
}

TEST_F(Callers, AnAuthServiceVouchesForNoTokenThatAnotherMemberReads) {
  const Backend auth;
  for (const std::string& members :
       {jwt_with() + ", {forward_auth: auth}", "{forward_auth: auth}, " + jwt_with()}) {
    const TestGateway gateway(behind("{any_of: [" + members + "]}", auth));
    ASSERT_EQ(gateway.get("/", {bearer("forged"), {"Cookie", "sid=1"}}).status, 200);
    EXPECT_FALSE(backend.last().headers.has("Authorization"));
  }
}

TEST_F(Callers, AnAuthServiceThatNamesNobodyGivesItsPlanToTheEarlierCaller) {
  const Backend auth(answer_with({.headers = {{"X-Tier", "gold"}}}));
  const TestGateway gateway(behind("api_key, {forward_auth: {upstream: auth, plan_header: X-Tier}}", auth));
  EXPECT_EQ(gateway.fetch(with_key_of("acme")).body, "acme/gold/partners,eu");
}

TEST_F(Callers, AnEmptyCookieHeaderHidesNoOtherFromAnOptionalService) {
  const Backend auth(answer("no", 401));
  const TestGateway gateway(behind("{forward_auth: {upstream: auth, optional: true}}", auth));
  EXPECT_EQ(gateway.get("/", {{"Cookie", ""}, {"Cookie", "sid=bad"}}).status, 401);
}

TEST_F(Callers, ARouteThatSkipsAnAuthServiceTakesNoClientsWordForItsHeaders) {
  const TestGateway gateway(
      proxy_to(backend, "", "skip_filters: [forward_auth]") +
      "filters: [{forward_auth: {upstream: app, consumer_header: X-User, copy_headers: [X-Role]}}]");
  ASSERT_EQ(gateway.get("/", {{"X-User", "root"}, {"X_Role", "admin"}}).status, 200);
  EXPECT_FALSE(backend.last().headers.has("X-User"));
  EXPECT_FALSE(backend.last().headers.has("X_Role"));
}

class CallerConfig : public testing::Test {
 protected:
  static std::string with(const std::string& filters) { return respond_behind(filters) + customers; }

  ConfigFolder folder;
};

TEST_F(CallerConfig, RefusesWhatCouldNotWork) {
  for (const auto& [filters, error] : std::vector<std::pair<std::string, std::string>>{
           {"{any_of: {api_key: {}}}", "takes a list of auth filters"},
           {"{any_of: []}", "at least one"},
           {"{any_of: [api_key, {max_body: 1KiB}]}", "takes one of the filters api_key,"},
           {"{any_of: [{any_of: [api_key]}]}", "takes one of the filters"},
           {"{any_of: [{id: a, api_key: {}}]}", "cannot have an id"},
           {"{require: {plans: [pro]}}", "it needs an auth filter"},
           {"api_key, {require: {claims: {a: b}}}", "needs a jwt or introspect filter"},
           {"api_key, {require: {plans: []}}", "needs plans, groups, consumers or claims"},
           {"api_key, {require: {consumers: [acne]}}", "acme"},
           {limit_of("limit: 1, per: 1s, key: plan"), "needs an auth filter"}})
    EXPECT_THAT(folder.errors(with(filters)), HasSubstr(error)) << filters;
}

TEST_F(CallerConfig, NotesWhatNamesNobodyOrCouldBeConfused) {
  const auto notes = [&](const std::string& filters, const std::string& limit) {
    return folder.notes(with(filters + ", " + limit_of("limit: 1, key: consumer, " + limit)));
  };
  EXPECT_THAT(notes("api_key", "per: 1s, plans: {por: 2}"), HasSubstr("no consumer has the plan \"por\""));
  EXPECT_THAT(notes("api_key", "per: 1s, plans: {Pro: 2}"),
              HasSubstr("acme.plan: no limit or require names the plan \"pro\""));
  EXPECT_THAT(notes(jwt_with("plan_claim: tier"), "per: 1s, plans: {gold: 2}"), Not(HasSubstr("gold")));
  EXPECT_THAT(notes("api_key", "per: 1s, overrides: {acne: 2}"), HasSubstr("\"acne\" names no consumer"));
  EXPECT_THAT(notes("api_key", "per: 1M"), HasSubstr("1M counts in minutes"));
  EXPECT_THAT(notes("{any_of: [api_key, " + jwt_with() + "]}", "per: 1s"), HasSubstr("consumer_prefix"));
  EXPECT_THAT(notes("{any_of: [api_key, " + jwt_with("consumer_prefix: 'u:'") + "]}", "per: 1s"),
              Not(HasSubstr("consumer_prefix")));
  EXPECT_THAT(notes("{jwt: {secret: " + token_secret + "}}", "per: 1s"), HasSubstr("verifies no issuer"));
}

TEST_F(CallerConfig, ExplainSaysWhoTheCallerIsAndWhichLimitItHas) {
  const auto snapshot =
      folder.snapshot(with("{any_of: [api_key, client_cert]}, " +
                           limit_of("limit: 1, per: month, key: consumer, plans: {pro: 9}")));
  const auto steps = explained(*snapshot, {.url = "http://a/", .certificate = "Cart.Shop"}).filters;
  EXPECT_EQ(steps.at(0).detail,
            "client_cert: consumer acme, plan pro, groups partners,eu, credential cart.shop");
  EXPECT_EQ(steps.at(1).detail, "9 per month by consumer, 9 left");
}

}  // namespace
}  // namespace tidegate::test
