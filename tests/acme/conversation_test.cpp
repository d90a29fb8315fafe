#include <boost/json.hpp>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <openssl/pem.h>

#include "support/certificates.hpp"
#include "tidegate/acme/order.hpp"
#include "tidegate/acme/registration.hpp"
#include "tidegate/acme/renewal_query.hpp"
#include "tidegate/net/base64.hpp"
#include "tidegate/net/openssl.hpp"

namespace tidegate::acme {
namespace {

namespace json = boost::json;
using Kind = Failure::Kind;
using testing::HasSubstr;

constexpr const char* directory_url = "https://ca.test/dir";
constexpr const char* directory =
    R"({"newNonce": "https://ca.test/nonce", "newAccount": "https://ca.test/new-account",
        "newOrder": "https://ca.test/new-order", "renewalInfo": "https://ca.test/advice/"})";
constexpr const char* offered_challenges = R"({"status": "pending", "challenges": [
    {"type": "dns-01", "url": "https://ca.test/dns", "token": "d"},
    {"type": "http-01", "url": "https://ca.test/http", "token": "h"},
    {"type": "tls-alpn-01", "url": "https://ca.test/alpn", "token": "t"}]})";

std::string order_that_is(std::string_view status) {
  return fmt::format(R"({{"status": "{}", "authorizations": ["https://ca.test/authz"],
      "finalize": "https://ca.test/finalize", "certificate": "https://ca.test/chain"}})",
                     status);
}

Reply problem(int status, std::string_view type) {
  return {status, fmt::format(R"({{"type": "urn:ietf:params:acme:error:{}", "detail": "why"}})", type)};
}

std::string decoded(const json::value& text) {
  return net::decode_base64(text.as_string()).value();
}

/// For the key in a signing request.
std::string issue_for(const std::string& der) {
  const net::Owned<X509_REQ, X509_REQ_free> request(d2i_X509_REQ_bio(net::memory_bio(der).get(), nullptr));
  EXPECT_EQ(X509_REQ_verify(request.get(), X509_REQ_get0_pubkey(request.get())), 1);
  const std::string model = test::read_file(test::authority().issue({"site.test"}).cert);
  const net::Owned<X509, X509_free> leaf(
      PEM_read_bio_X509(net::memory_bio(model).get(), nullptr, nullptr, nullptr));
  X509_set_pubkey(leaf.get(), X509_REQ_get0_pubkey(request.get()));
  X509_sign(leaf.get(), Key::generate().get(), EVP_sha256());
  const net::Owned<BIO, BIO_free> pem(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(pem.get(), leaf.get());
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(pem.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

/// Plays the authority, one reply at a time.
class AcmeSteps : public testing::Test {
 protected:
  void start(Conversation& started) {
    conversation = &started;
    step = started.start();
    ASSERT_EQ(asked(), "GET /dir");
    step = started.take({200, directory});
    if (asked() == "HEAD /nonce") answer({200});
  }

  std::string asked() const {
    if (const Call* call = std::get_if<Call>(&step))
      return call->method + " " + call->url.substr(std::string_view("https://ca.test").size());
    return std::holds_alternative<Pause>(step)  ? "pause"
           : std::holds_alternative<Done>(step) ? "done"
                                                : "challenge";
  }
  json::value header() const {
    return json::parse(decoded(json::parse(std::get<Call>(step).body).at("protected")));
  }
  std::string payload() const { return decoded(json::parse(std::get<Call>(step).body).at("payload")); }

  /// Gives what is asked next.
  std::string answer(Reply reply) {
    if (reply.status != 0) reply.nonce = fmt::format("n{}", ++nonces);
    step = conversation->take(reply);
    return asked();
  }

  std::string resume() {
    step = conversation->resume();
    return asked() == "HEAD /nonce" ? answer({200}) : asked();
  }

  Failure failure_at(const Reply& reply) {
    try {
      return {Kind::unknown_account, "it went on with " + answer(reply)};
    } catch (const Failure& failure) {
      return failure;
    }
  }

  void place_order(std::string_view status = "pending") {
    start(order);
    answer({201, order_that_is(status), "", "https://ca.test/order"});
  }

  Account account{Key::generate(), "https://ca.test/account"};
  Order order{
      directory_url, account, {"site.test", {ChallengeType::tls_alpn, ChallengeType::http}, "old.id"}};
  Conversation* conversation = nullptr;
  Step step;
  int nonces = 0;
};

TEST_F(AcmeSteps, LeadFromAnOrderToACertificate) {
  start(order);
  EXPECT_EQ(header(), json::parse(R"({"alg": "ES256", "kid": "https://ca.test/account", "nonce": "n1",
                                      "url": "https://ca.test/new-order"})"));
  EXPECT_EQ(payload(), R"({"identifiers":[{"type":"dns","value":"site.test"}],"replaces":"old.id"})");
  EXPECT_EQ(decoded(json::parse(std::get<Call>(step).body).at("signature")).size(), 64);

  EXPECT_EQ(answer({201, order_that_is("pending"), "", "https://ca.test/order"}), "POST /authz");
  EXPECT_EQ(payload(), "");
  ASSERT_EQ(answer({200, offered_challenges}), "challenge");
  EXPECT_EQ(std::get<Challenge>(step),
            (Challenge{ChallengeType::tls_alpn, "t", "t." + account.key.thumbprint()}));
  EXPECT_EQ(resume(), "POST /alpn");
  EXPECT_EQ(payload(), "{}");
  EXPECT_EQ(answer({200, "{}"}), "pause");
  EXPECT_EQ(resume(), "POST /authz");
  ASSERT_EQ(answer({200, offered_challenges, "", "", 3s}), "pause");
  EXPECT_EQ(std::get<Pause>(step).span, 3s);
  resume();
  EXPECT_EQ(answer({200, R"({"status": "valid"})"}), "POST /order");
  ASSERT_EQ(answer({200, order_that_is("ready")}), "POST /finalize");
  const std::string chain = issue_for(decoded(json::parse(payload()).at("csr")));
  EXPECT_EQ(answer({200, order_that_is("processing")}), "pause");
  EXPECT_EQ(resume(), "POST /order");
  EXPECT_EQ(answer({200, order_that_is("valid")}), "POST /chain");
  EXPECT_EQ(answer({200, chain}), "done");
  EXPECT_THAT(order.certificate().pem, testing::StartsWith(chain));
  EXPECT_GT(order.certificate().not_after, wall_clock());
}

TEST_F(AcmeSteps, AnswerNoChallengeForANameThatIsAuthorizedAlready) {
  place_order();
  EXPECT_EQ(answer({200, R"({"status": "valid"})"}), "POST /order");
  EXPECT_EQ(order.challenge(), std::nullopt);
}

TEST_F(AcmeSteps, SendARequestAgainWithTheNonceOfItsRefusalButNotForEver) {
  place_order();
  for (int i = 0; i < Conversation::max_bad_nonces; ++i) {
    ASSERT_EQ(answer(problem(400, "badNonce")), "POST /authz");
    ASSERT_EQ(header().at("nonce"), json::value(fmt::format("n{}", nonces)));
  }
  EXPECT_EQ(answer(problem(400, "badNonce")), "pause");
}

TEST_F(AcmeSteps, OrderOnceMoreWithoutTheCertificateThatCannotBeReplaced) {
  start(order);
  EXPECT_EQ(answer(problem(409, "alreadyReplaced")), "POST /new-order");
  EXPECT_THAT(payload(), testing::Not(HasSubstr("replaces")));
  const Failure failure = failure_at(problem(400, "rejectedIdentifier"));
  EXPECT_EQ(failure.kind, Kind::refusal);
  EXPECT_STREQ(failure.what(), "the authority says rejectedIdentifier: why");
}

TEST_F(AcmeSteps, TellAnOutageFromARateLimit) {
  start(order);
  EXPECT_EQ(failure_at({0, "Connection refused"}).kind, Kind::outage);
  EXPECT_EQ(failure_at({502, "<html>"}).kind, Kind::outage);
  Reply limited = problem(429, "rateLimited");
  limited.retry_after = 90s;
  EXPECT_EQ(failure_at(limited).kind, Kind::rate_limit);
  EXPECT_EQ(failure_at(limited).retry_after, 90s);
}

TEST_F(AcmeSteps, SayWhyAChallengeFailedOnOneLine) {
  place_order();
  const Failure failure = failure_at({200, R"({"status": "invalid", "challenges": [
      {"type": "http-01", "error": {"type": "urn:ietf:params:acme:error:connection", "detail": "a\nb"}}]})"});
  EXPECT_EQ(failure.kind, Kind::failed_challenge);
  EXPECT_THAT(failure.what(),
              testing::AllOf(HasSubstr("http-01 failed: connection: a"), testing::Not(HasSubstr("\n"))));
}

TEST_F(AcmeSteps, LookAtTheOrderWhenTheReplyToItsRequestIsLost) {
  place_order("ready");
  ASSERT_EQ(asked(), "POST /finalize");
  EXPECT_EQ(answer({0, "timed out"}), "pause");
  EXPECT_EQ(resume(), "POST /order");
  EXPECT_EQ(answer({200, order_that_is("valid")}), "POST /chain");
}

TEST_F(AcmeSteps, HoldOnToAnIssuedCertificateWhileTheAuthorityIsBusy) {
  place_order("ready");
  answer({200, order_that_is("valid")});
  for (int i = 0; i < 8; ++i) {
    Reply busy = problem(i % 2 == 0 ? 503 : 429, "rateLimited");
    busy.retry_after = 2s;
    ASSERT_EQ(answer(busy), "pause");
    ASSERT_EQ(resume(), "POST /chain");
  }
  EXPECT_EQ(failure_at({503}).kind, Kind::outage);
  EXPECT_TRUE(order.has_sent_request());
}

TEST_F(AcmeSteps, GiveUpOnAnOrderThatNeverEnds) {
  place_order("ready");
  for (Duration waited{}; waited < Order::max_wait; resume()) {
    ASSERT_EQ(answer({200, order_that_is("processing")}), "pause");
    waited += std::get<Pause>(step).span;
  }
  EXPECT_THAT(failure_at({200, order_that_is("processing")}).what(), HasSubstr("has not finished"));
}

TEST_F(AcmeSteps, RefuseACertificateForAnotherKey) {
  place_order("valid");
  EXPECT_THAT(failure_at({200, test::read_file(test::authority().issue({"site.test"}).cert)}).what(),
              HasSubstr("does not match"));
}

TEST_F(AcmeSteps, SendNothingToAPlainUrl) {
  start(order);
  EXPECT_THAT(
      failure_at({201, R"({"status": "pending", "authorizations": ["http://ca.test/authz"]})"}).what(),
      HasSubstr("https://"));
}

TEST_F(AcmeSteps, BringTheContactOfAnAccountThatExistsUpToDate) {
  Registration registration({.directory = http::Url::parse(directory_url), .email = "new@site.test"},
                            account.key);
  start(registration);
  EXPECT_EQ(header().at("jwk"), json::parse(account.key.jwk()));
  EXPECT_EQ(answer({200, R"({"contact": ["mailto:old@site.test"]})", "", "https://ca.test/account"}),
            "POST /account");
  EXPECT_EQ(payload(), R"({"contact":["mailto:new@site.test"]})");
  EXPECT_EQ(answer({200, "{}"}), "done");
  EXPECT_EQ(registration.account().url, "https://ca.test/account");
}

TEST_F(AcmeSteps, ReadAdviceAndAskAgainNoSoonerThanInAMinute) {
  RenewalQuery query(directory_url, "a.b");
  start(query);
  EXPECT_EQ(asked(), "GET /advice/a.b");
  EXPECT_EQ(
      failure_at(
          {200, R"({"suggestedWindow": {"start": "1970-01-01T00:00:02Z", "end": "1970-01-01T00:00:02Z"}})"})
          .kind,
      Kind::refusal);
  answer({200, R"({"suggestedWindow": {"start": "1970-01-01T00:00:01Z", "end": "1970-01-01T00:00:02Z"}})", "",
          "", 1s});
  EXPECT_EQ(query.advice().window, (Advice::Window{1'000'000, 2'000'000}));
  EXPECT_EQ(query.advice().good_for, 1min);
}

TEST_F(AcmeSteps, RefuseAChainThatHoldsAKey) {
  place_order("ready");
  const std::string chain = issue_for(decoded(json::parse(payload()).at("csr")));
  ASSERT_EQ(answer({200, order_that_is("valid")}), "POST /chain");
  EXPECT_THAT(failure_at({200, chain + Key::generate().pem()}).what(), HasSubstr("more than certificates"));
}

TEST_F(AcmeSteps, CompleteEachAuthorization) {
  const std::string two =
      R"({"status": "pending", "authorizations": ["https://ca.test/a", "https://ca.test/b"]})";
  start(order);
  EXPECT_EQ(answer({201, two, "", "https://ca.test/order"}), "POST /a");
  EXPECT_EQ(answer({200, R"({"status": "valid"})"}), "POST /order");
  EXPECT_EQ(answer({200, two}), "POST /b");
}

}  // namespace
}  // namespace tidegate::acme
