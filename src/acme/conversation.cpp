#include "tidegate/acme/conversation.hpp"

#include <fmt/format.h>

#include "jws.hpp"
#include "tidegate/base/json_reader.hpp"

namespace tidegate::acme {

namespace json = boost::json;
using Kind = Failure::Kind;

namespace {

std::string checked_url(std::string_view url) {
  if (!url.starts_with("https://"))
    throw Failure(Kind::refusal, "the authority's reply lacks an https:// URL that it must have");
  return std::string(url);
}

std::string_view type_of(const json::value& problem) {
  const std::string_view type = text_at(problem, {"type"});
  return type.substr(type.rfind(':') + 1);
}

}  // namespace

Step Conversation::start() {
  return Call{"GET", directory_url_};
}

Step Conversation::get(std::string_view url) {
  signer_ = nullptr;
  url_ = checked_url(url);
  return send();
}

void Conversation::post_later(const Account& account, std::string_view url, std::string payload) {
  signer_ = &account;
  url_ = checked_url(url);
  payload_ = std::move(payload);
  bad_nonces_ = 0;
}

Step Conversation::post(const Account& account, std::string_view url, std::string payload) {
  post_later(account, url, std::move(payload));
  return send();
}

Step Conversation::send() {
  awaiting_ = signer_ != nullptr && nonce_.empty() ? Awaiting::nonce : Awaiting::answer;
  if (signer_ == nullptr) return Call{"GET", url_};
  if (nonce_.empty()) return Call{"HEAD", checked_url(text_at(directory_, {"newNonce"}))};
  return Call{"POST", url_,
              signed_request(signer_->key, signer_->url, std::exchange(nonce_, {}), url_, payload_)};
}

Step Conversation::take(const Reply& reply) {
  const json::value body = parse_json(reply.body);
  if (!reply.nonce.empty()) nonce_ = reply.nonce;
  if (reply.status < 200 || reply.status >= 300) return take_failure(reply, body);
  if (awaiting_ == Awaiting::answer) return on_success(reply, body);
  if (awaiting_ == Awaiting::nonce) {
    if (nonce_.empty()) throw Failure(Kind::outage, "the authority gave no nonce");
    return send();
  }
  if (text_at(body, {"newOrder"}).empty())
    throw Failure(Kind::outage, fmt::format("{} is not an ACME directory", directory_url_));
  directory_ = body;
  return begin();
}

Step Conversation::take_failure(const Reply& reply, const json::value& problem) {
  const std::string_view type = type_of(problem);
  if (type == "badNonce" && awaiting_ == Awaiting::answer && ++bad_nonces_ <= max_bad_nonces) return send();
  // Let's Encrypt also says rateLimited when it is busy, with a 503.
  const bool is_limited = reply.status == 429 || (type == "rateLimited" && reply.status < 500);
  const Kind kind =
      is_limited                      ? Kind::rate_limit
      : type == "accountDoesNotExist" ? Kind::unknown_account
      : reply.status < 400 || reply.status >= 500 || type == "badNonce" || awaiting_ != Awaiting::answer
          ? Kind::outage
          : Kind::refusal;
  Failure failure(kind,
                  reply.status == 0 ? "the authority does not answer: " + reply.body
                  : type.empty()    ? fmt::format("the authority answers with status {}", reply.status)
                                    : "the authority says " + describe_problem(problem),
                  reply.retry_after);
  if (awaiting_ != Awaiting::directory) {
    if (std::optional<Step> next = recover(failure)) return std::move(*next);
  }
  throw failure;  // NOLINT(misc-throw-by-value-catch-by-reference): `recover` may have changed it.
}

std::string Conversation::describe_problem(const json::value& problem) {
  constexpr std::size_t longest_detail = 500;
  const auto parts = items_at(problem, {"subproblems"});
  const json::value& cause = parts.size() == 1 ? parts.front() : problem;
  return printable(fmt::format("{}: {}", type_of(cause).substr(0, longest_detail),
                               text_at(cause, {"detail"}).substr(0, longest_detail)));
}

}  // namespace tidegate::acme
