#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "tidegate/acme/order.hpp"
#include "tidegate/acme/registration.hpp"
#include "tidegate/acme/schedule.hpp"
#include "tidegate/http/header_values.hpp"

namespace tidegate::test {

namespace {

constexpr const char* directory = "https://ca.test/dir";
constexpr const char* name = "api.test";

/// The replies have form feeds between them.
void converse(acme::Conversation&& conversation, std::string_view replies) {
  unless_refused<acme::Failure>([&] {
    for (acme::Step step = conversation.start(); !std::holds_alternative<acme::Done>(step);) {
      if (const auto* pause = std::get_if<acme::Pause>(&step))
        require(pause->span > 0s && pause->span <= 1min, "a pause is neither empty nor long");
      if (const auto* challenge = std::get_if<acme::Challenge>(&step))
        require(http::percent_encode(challenge->token) == challenge->token, "a token can stand in a path");
      const auto* call = std::get_if<acme::Call>(&step);
      if (call == nullptr) {
        step = conversation.resume();
        continue;
      }
      require(call->url.starts_with("https://"), "no call goes out in the clear");
      if (replies.empty()) return;
      const http_client::Response reply = reply_in(take_until(replies, '\f'));
      const auto header = [&](std::string_view key) {
        return std::string(reply.headers.find(key).value_or(""));
      };
      step = conversation.take({reply.status, reply.body, header("Replay-Nonce"), header("Location"),
                                http::retry_after_in(reply.headers)});
    }
  });
}

}  // namespace

void fuzz_acme_reply(std::string_view input) {
  static const acme::Key key = acme::Key::generate();
  converse(acme::Registration({.directory = http::Url::parse(directory), .email = "ops@api.test"}, key),
           input);
  converse(acme::Order(directory, {key, "https://ca.test/my-account/1"},
                       {name, {acme::ChallengeType::tls_alpn, acme::ChallengeType::http}, "issuer.serial"}),
           input);
  converse(acme::RenewalQuery(directory, "issuer.serial"), input);
}

void fuzz_acme_record(std::string_view input) {
  if (const std::optional<acme::Key> key = acme::Key::from_pem(input)) {
    const std::optional<acme::Key> again = acme::Key::from_pem(key->pem());
    require(again && again->jwk() == key->jwk(), "a key can be stored again");
  }
  unless_refused<config::Invalid>([&] {
    const auto certificate = acme::Certificate::parse(std::string(input), name, "the record");
    require(!certificate.may_replace(certificate), "a certificate does not replace itself");
    acme::Schedule().order_at(&certificate);
  });
  std::string stored;
  unless_refused<config::Invalid>([&] { stored = acme::Schedule::parse(input, "", true).text(); });
  if (stored.empty()) return;
  require(acme::Schedule::parse(stored, "", true).text() == stored, "a schedule can be stored again");
}

}  // namespace tidegate::test
