#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/log_capture.hpp"
#include "support/tokens.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// The digest is of "globex-key". The passwords are "open:sesame", by htpasswd -B, and "swordfish", by
// openssl passwd -6.
const std::string consumers = R"(consumers:
  acme:
    api_keys: [acme-key, acme-next-key]
    password: "$2y$04$G6dBRbx3UwNrMIq77ULRGePcaqtYAb9Q4YfiJ4y19gMLcPIOj9UrO"
  globex:
    api_keys: ["sha256:f2a455b59b858a04c51108416af2042203cb6ac35fa4141fba4148bc856e78d4"]
    password: "$6$tidegate$DySNoqAiCNgwmLOnqQA8jhhvOQX1LDUQr3u0XNltip8/HVU8zZBJW6Fb9k2Sgf7tgQMU0Crh9qF/1ywNFSmMZ/"
)";

Request with_key(const std::string& key) {
  return {.headers = {{"X-API-Key", key}}};
}

Request with_login(const std::string& login) {
  return {.headers = {{"Authorization", "Basic " + base64(login)}}};
}

/// A backend that answers with the consumer's name.
class Credentials : public testing::Test {
 protected:
  std::string behind(const std::string& filters, const std::string& known = consumers) const {
    return proxy_behind(filters + ", {request_headers: {set: {X-Consumer: \"{consumer}\"}}}", backend) +
           known;
  }

  Backend backend{
      [](Exchange& exchange) { exchange.reply({.body = exchange.request().headers.get("X-Consumer")}); }};
};

using ApiKeyAuth = Credentials;

TEST_F(ApiKeyAuth, KnowsAConsumerByAnyOfItsKeys) {
  TestGateway gateway(behind("api_key"));

  EXPECT_EQ(gateway.fetch(with_key("acme-key")).summary(), "200 acme");
  EXPECT_EQ(gateway.fetch(with_key("acme-next-key")).summary(), "200 acme");
  EXPECT_EQ(gateway.fetch(with_key("globex-key")).summary(), "200 globex");
  EXPECT_FALSE(backend.last().headers.has("X-API-Key"));
  gateway.access_log(3);
  EXPECT_THAT(read_file(gateway.access_log_file()), HasSubstr(R"("consumer":"globex")"));
}

TEST_F(ApiKeyAuth, RefusesAMissingOrWrongKey) {
  TestGateway gateway(behind("api_key"));
  const std::vector<Request> strangers = {
      Request{.target = "/?X-API-Key=acme-key"}, with_key(""), with_key("acme-ke"), with_key("ACME-KEY"),
      with_key("sha256:f2a455b59b858a04c51108416af2042203cb6ac35fa4141fba4148bc856e78d4")};

  for (const Request& stranger : strangers) {
    const Reply reply = gateway.fetch(stranger);
    EXPECT_EQ(reply.summary(), "401 unauthorized");
    EXPECT_TRUE(reply.headers.has("WWW-Authenticate"));
  }
  EXPECT_EQ(backend.count(), 0);
}

TEST_F(ApiKeyAuth, ForbidsAConsumerWhoIsNotAllowed) {
  TestGateway gateway(behind("{api_key: {allow: [acme]}}"));

  EXPECT_EQ(gateway.fetch(with_key("acme-key")).summary(), "200 acme");
  EXPECT_EQ(gateway.fetch(with_key("globex-key")).summary(), "403 forbidden");
  EXPECT_THAT(start_error(behind("{api_key: {allow: [acne]}}")), HasSubstr("did you mean \"acme\""));
}

TEST_F(ApiKeyAuth, TakesAKeyOutOfTheQueryUnlessToldToForwardIt) {
  TestGateway gateway(behind("{api_key: {query: key}}"));
  EXPECT_EQ(gateway.get("/list?a=1&key=acme-key&b=%20").summary(), "200 acme");
  EXPECT_EQ(backend.last().target, "/list?a=1&b=%20");

  ASSERT_TRUE(gateway.reload(behind("{api_key: {query: key, header: X-Token, forward: true}}")).ok());

  EXPECT_EQ(gateway.get("/list?key=acme-key").summary(), "200 acme");
  EXPECT_EQ(backend.last().target, "/list?key=acme-key");
  EXPECT_EQ(gateway.get("/", {{"X-Token", "acme-key"}}).summary(), "200 acme");
  EXPECT_EQ(backend.last().headers.get("X-Token"), "acme-key");
}

TEST_F(ApiKeyAuth, GivesEachConsumerAQuotaOverAllItsKeys) {
  TestGateway gateway(
      behind("api_key, " + limit_of("limit: 2, per: 1h, key: consumer, overrides: {acme: 4}")));

  EXPECT_EQ(tally(gateway, 3, with_key("acme-key"))["200 acme"], 3);
  EXPECT_EQ(tally(gateway, 3, with_key("acme-next-key"))["200 acme"], 1);
  EXPECT_EQ(tally(gateway, 3, with_key("globex-key"))["200 globex"], 2);
}

TEST_F(ApiKeyAuth, FollowsAReloadAndSkipsAnEmptyKey) {
  TestGateway gateway(behind("api_key"));
  ASSERT_EQ(gateway.fetch(with_key("acme-key")).status, 200);

  const auto result =
      gateway.reload(behind("api_key", "consumers: {acme: {api_keys: [\"\", acme-next-key]}}"));

  ASSERT_TRUE(result.ok());
  EXPECT_THAT(result.warnings, testing::Contains(HasSubstr("api_keys")));
  EXPECT_EQ(gateway.fetch(with_key("acme-key")).status, 401);
  EXPECT_EQ(gateway.fetch(with_key("")).status, 401);
  EXPECT_EQ(gateway.fetch(with_key("acme-next-key")).status, 200);
}

using PasswordAuth = Credentials;

TEST_F(PasswordAuth, ChecksBcryptAndOtherHashes) {
  TestGateway gateway(behind("basic_auth"));

  EXPECT_EQ(tally(gateway, 3, with_login("acme:open:sesame")), (Tally{{"200 acme", 3}}));
  EXPECT_EQ(tally(gateway, 3, with_login("globex:swordfish")), (Tally{{"200 globex", 3}}));
}

TEST_F(PasswordAuth, ChallengesAllElseEvenAfterASuccess) {
  TestGateway gateway(behind("{basic_auth: {realm: staff}}"));
  ASSERT_EQ(gateway.fetch(with_login("acme:open:sesame")).status, 200);
  const std::vector<Request> strangers = {Request{},
                                          Request{.headers = {{"Authorization", "Basic !!!"}}},
                                          with_login("acme"),
                                          with_login("acme:"),
                                          with_login("acme:swordfish"),
                                          with_login("globex:open:sesame"),
                                          with_login("nobody:open:sesame"),
                                          with_login(std::string("acme:open:sesame") + '\0' + "more")};

  for (const Request& stranger : strangers) {
    const Reply reply = gateway.fetch(stranger);
    EXPECT_EQ(reply.summary(), "401 unauthorized") << stranger.headers.get("Authorization");
    EXPECT_THAT(reply.headers.get("WWW-Authenticate"), StartsWith("Basic realm=\"staff\""));
  }
}

TEST_F(PasswordAuth, ForbidsAConsumerWhoIsNotAllowed) {
  EXPECT_EQ(
      TestGateway(behind("{basic_auth: {allow: [acme]}}")).fetch(with_login("globex:swordfish")).summary(),
      "403 forbidden");
}

TEST_F(PasswordAuth, ForgetsAPasswordThatAReloadChanged) {
  TestGateway gateway(behind("basic_auth"));
  ASSERT_EQ(tally(gateway, 4, with_login("acme:open:sesame"))["200 acme"], 4);
  std::string changed = consumers;
  changed.replace(changed.find("G6dB"), 4, "Xxxx");

  ASSERT_TRUE(gateway.reload(behind("basic_auth", changed)).ok());

  EXPECT_EQ(tally(gateway, 4, with_login("acme:open:sesame")), (Tally{{"401 unauthorized", 4}}));
}

using SecretKeeping = Credentials;

TEST_F(SecretKeeping, HoldsOnEveryPageAndInEveryLog) {
  LogCapture logged;
  const std::string signing = "a-signing-secret-of-at-least-32-bytes";
  TestGateway gateway(yaml(R"(
    routes:
      - {name: key, filters: [{api_key: {query: key}}], respond: {status: 200}}
      - {name: basic, match: {path: /basic}, filters: [basic_auth], respond: {status: 200}}
      - {name: token, match: {path: /token}, filters: [{jwt: {secret: $1}}], respond: {status: 200}})",
                           signing) +
                      consumers);
  const std::string token = hs256_token(signing);

  ASSERT_EQ(gateway.get("/?key=acme-key").status, 200);
  ASSERT_EQ(gateway.get("/basic", with_login("globex:swordfish").headers).status, 200);
  ASSERT_EQ(gateway.get("/token", {{"Authorization", "Bearer " + token}}).status, 200);
  std::string published = gateway.get("/?key=mistyped-key").body;
  gateway.access_log(4);
  published += read_file(gateway.access_log_file());
  for (const char* page : {"/config", "/status", "/metrics"}) published += gateway.admin("GET", page).body;
  for (const std::string& line : logged.lines()) published += line;

  const std::vector<std::string> secrets = {
      "acme-key",     "mistyped-key", "swordfish", "G6dBRbx3",
      "f2a455b59b85", signing,        token,       base64("globex:swordfish")};
  for (const std::string& secret : secrets) EXPECT_THAT(published, Not(HasSubstr(secret)));
}

TEST_F(SecretKeeping, HoldsInAConfigError) {
  for (const char* known : {"consumers: {acme: {api_keys: [hush-hush]}, globex: {api_keys: [hush-hush]}}",
                            "consumers: {acme: {api_keys: [\"sha256:hush-hush\"]}}",
                            "consumers: {acme: {password: hush-hush}}"}) {
    EXPECT_THAT(start_error(behind("api_key", known)),
                testing::AllOf(HasSubstr("consumers"), Not(HasSubstr("hush"))))
        << known;
  }
}

TEST_F(ApiKeyAuth, ASecondFilterSeesTheKeyThatTheFirstTookOut) {
  TestGateway gateway(behind("{api_key: {query: key}}, {api_key: {query: key, allow: [acme]}}"));

  EXPECT_EQ(gateway.fetch(with_key("acme-key")).summary(), "200 acme");
  EXPECT_FALSE(backend.last().headers.has("X-API-Key"));
  EXPECT_EQ(gateway.get("/?key=acme-key").summary(), "200 acme");
  EXPECT_EQ(gateway.fetch(with_key("globex-key")).summary(), "403 forbidden");
}

TEST_F(ApiKeyAuth, ASecondFilterStillNeedsTheKeyInItsOwnPlace) {
  TestGateway gateway(behind("{api_key: {query: key}}, api_key"));

  EXPECT_EQ(gateway.get("/?key=acme-key").summary(), "401 unauthorized");
}

TEST_F(ApiKeyAuth, ASecondFilterMayForwardTheKey) {
  TestGateway gateway(behind("{api_key: {query: key}}, {api_key: {query: key, forward: true}}"));

  ASSERT_EQ(gateway.fetch(with_key("acme-key")).status, 200);
  EXPECT_EQ(backend.last().headers.get("X-API-Key"), "acme-key");
  ASSERT_EQ(gateway.get("/?key=acme-key&page=2").status, 200);
  EXPECT_EQ(backend.last().target, "/?page=2&key=acme-key");
}

TEST_F(Credentials, ASecondBasicAuthSeesTheLoginThatTheFirstTookOut) {
  TestGateway gateway(behind(
      "basic_auth, {request_headers: {set: {Authorization: Bearer inner}}}, {basic_auth: {allow: [acme]}}"));

  EXPECT_EQ(gateway.fetch(with_login("acme:open:sesame")).summary(), "200 acme");
  EXPECT_EQ(backend.last().headers.get("Authorization"), "Bearer inner");
  EXPECT_EQ(gateway.fetch(with_login("globex:swordfish")).summary(), "403 forbidden");
}

}  // namespace
}  // namespace tidegate::test
