#include <gmock/gmock.h>

#include "filters/caller_fixture.hpp"
#include "support/config_folder.hpp"
#include "tidegate/auth/password_checker.hpp"

namespace tidegate::test {

namespace {

using testing::HasSubstr;

const std::string other_secret = "another-secret-of-at-least-32-bytes";
const std::string signers =
    "  ann: {groups: [staff], token_keys: [{id: app, secret: " + token_secret +
    "}], headers: {X-Tenant: north}}\n" +
    "  bob: {token_keys: [{id: tv, base64: true, algorithm: HS256, secret: " + base64(other_secret) + "}]}\n";

Headers signed_by(const std::string& secret, const boost::json::object& said) {
  return {bearer(hs256_token(secret, said))};
}

TEST_F(Callers, ATokenIsTheConsumerWhoseKeyItNamesAndPasses) {
  const TestGateway gateway(behind("{jwt: {key_claim: iss}}") + signers);
  // The second time, the token is in the cache.
  for (int round = 0; round < 4; ++round) {
    EXPECT_EQ(gateway.get("/", signed_by(token_secret, {{"iss", "app"}, {"sub", "acme"}})).summary(),
              "200 ann//staff");
    EXPECT_EQ(gateway.get("/", signed_by(other_secret, {{"iss", "tv"}})).summary(), "200 bob//");
  }
  EXPECT_EQ(gateway.get("/", signed_by(other_secret, {{"iss", "app"}})).status, 401);
  EXPECT_EQ(gateway.get("/", signed_by(token_secret, {{"iss", "nobody"}})).status, 401);
  EXPECT_EQ(gateway.get("/", signed_by(token_secret, {{"iss", "app"}, {"exp", in_seconds(-3600)}})).status,
            401);
}

TEST_F(Callers, ATokenKeyMayBeNamedInTheHeaderAndEndsWithAReload) {
  const RsaSigner signer("tv");
  const TempDir dir;
  const std::string key = dir.write("key.pem", signer.public_pem());
  TestGateway gateway(behind("{jwt: {key_claim: kid}}") + "  eve: {token_keys: [{id: tv, public_key: " + key +
                      "}]}\n");
  const Headers token{bearer(signer.token())};
  EXPECT_EQ(gateway.get("/", token).summary(), "200 eve//");
  gateway.reload(behind("{jwt: {key_claim: kid}}") + signers);
  EXPECT_EQ(gateway.get("/", token).status, 401);
}

TEST_F(Callers, ATokenMayStandInAnotherHeader) {
  const TestGateway gateway(behind(jwt_with("header: X-Token")));
  EXPECT_EQ(gateway.get("/", {{"X-Token", "Bearer " + token_of({})}}).status, 200);
  EXPECT_EQ(gateway.get("/", {bearer(token_of({}))}).status, 401);
}

TEST_F(Callers, ATokenMayNeedClaimsAndAShortLife) {
  const TestGateway gateway(behind(jwt_with("needs: [nbf], max_lifetime: 2h")));
  const auto status_of = [&](boost::json::object said) {
    said.emplace("iss", "login");
    return gateway.get("/", signed_by(token_secret, said)).status;
  };
  EXPECT_EQ(status_of({{"nbf", 1}, {"exp", in_seconds(3600)}}), 200);
  EXPECT_EQ(status_of({{"exp", in_seconds(3600)}}), 401);
  EXPECT_EQ(status_of({{"nbf", 1}, {"exp", in_seconds(9000)}}), 401);
  EXPECT_EQ(status_of({{"nbf", 1}}), 401);
}

TEST_F(Callers, RequireKeepsOutGroupsAndConsumersAndWhoeverIsUnknown) {
  const TestGateway gateway(
      behind("{api_key: {optional: true}}, {require: {not_groups: [eu], not_consumers: [globex]}}"));
  EXPECT_EQ(gateway.fetch(with_key_of("hobbyist")).status, 200);
  EXPECT_EQ(gateway.fetch(with_key_of("acme")).status, 403);
  EXPECT_EQ(gateway.fetch(with_key_of("globex")).status, 403);
  EXPECT_EQ(gateway.get().status, 403);
}

TEST_F(Callers, AConsumersHeadersReplaceThoseOfAnyClient) {
  const TestGateway gateway(behind("{jwt: {key_claim: iss}}, consumer_headers") + signers);
  const auto tenant_for = [&](Headers headers) {
    headers.insert(headers.end(), {{"X-Tenant", "forged"}, {"X_Tenant", "forged"}});
    EXPECT_EQ(gateway.get("/", headers).status, 200);
    return backend.last().headers.get("X-Tenant") + backend.last().headers.get("X_Tenant");
  };
  EXPECT_EQ(tenant_for(signed_by(token_secret, {{"iss", "app"}})), "north");
  EXPECT_EQ(tenant_for(signed_by(other_secret, {{"iss", "tv"}})), "");
}

TEST_F(Callers, APasswordMayHaveAUserNameAndBeForwarded) {
  const TestGateway gateway(behind("{basic_auth: {forward: true}}") + "  eve: {username: e.v, password: '" +
                            auth::hash_password("pw", "eve") + "'}\n");
  const std::string login = "Basic " + base64("e.v:pw");
  EXPECT_EQ(gateway.get("/", {{"Authorization", login}}).summary(), "200 eve//");
  EXPECT_EQ(backend.last().headers.get("Authorization"), login);
  EXPECT_EQ(gateway.get("/", {{"Authorization", "Basic " + base64("eve:pw")}}).status, 401);
}

TEST_F(Callers, NoTwoShareAUserNameOrAKeysId) {
  const auto errors = [&](const std::string& more) {
    return ConfigFolder().errors(behind("api_key") + signers + more);
  };
  EXPECT_THAT(errors("  eve: {username: acme, password: '$6$a$b'}\n"),
              HasSubstr("acme is also one of \"acme\""));
  EXPECT_THAT(errors("  eve: {token_keys: [{id: app, secret: x}]}\n"),
              HasSubstr("app is also one of \"ann\""));
  EXPECT_THAT(errors("  eve: {token_keys: [{id: e, secret: x, algorithm: RS256}]}\n"),
              HasSubstr("does not fit the key"));
}

}  // namespace

}  // namespace tidegate::test
