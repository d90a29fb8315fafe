#include "tidegate/acme/order.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/base/json_reader.hpp"
#include "tidegate/net/base64.hpp"

namespace tidegate::acme {

namespace json = boost::json;
using Kind = Failure::Kind;

namespace {

constexpr int max_outages = 8;
constexpr Duration longest_pause = 1min;

bool is_token(std::string_view token) {
  constexpr std::size_t longest = 256;
  return !token.empty() && token.size() <= longest &&
         std::ranges::all_of(token, [](char c) { return is_alnum(c) || c == '-' || c == '_'; });
}

}  // namespace

Step Order::begin() {
  if (text_at(directory(), {"renewalInfo"}).empty()) wish_.replaces.clear();
  return ask(Stage::new_order, text_at(directory(), {"newOrder"}), json_object([&](JsonWriter& json) {
               json.key("identifiers").array([&] {
                 json.object([&] {
                   json.member("type", "dns");
                   json.member("value", wish_.name);
                 });
               });
               if (!wish_.replaces.empty()) json.member("replaces", wish_.replaces);
             }));
}

Step Order::on_success(const Reply& reply, const json::value& body) {
  if (stage_ == Stage::new_order) order_url_ = reply.location;
  if (stage_ == Stage::authorization) return take_authorization(reply, body);
  if (stage_ == Stage::challenge)
    return ask_later(Stage::authorization, authorization_url_, reply.retry_after);
  return stage_ == Stage::chain ? take_chain(reply.body) : take_order(reply, body);
}

Step Order::take_order(const Reply& reply, const json::value& order) {
  const std::string_view status = text_at(order, {"status"});
  const auto authorizations = items_at(order, {"authorizations"});
  const auto open = std::ranges::find_if(authorizations, [&](const json::value& url) {
    return std::ranges::find(valid_authorizations_, text_at(url, {})) == valid_authorizations_.end();
  });
  // Those of one name are few, and no pause bounds the way from one to the next.
  constexpr std::size_t max_authorizations = 8;
  if (status == "pending" && open != authorizations.end() &&
      valid_authorizations_.size() < max_authorizations) {
    authorization_url_ = text_at(*open, {});
    challenge_.reset();
    return ask(Stage::authorization, authorization_url_);
  }
  // An order that is still ready right after its request has not been looked at yet.
  if (status == "ready" && stage_ != Stage::finalized_order) {
    has_sent_request_ = true;
    return ask(Stage::finalized_order, text_at(order, {"finalize"}), json_object([&](JsonWriter& json) {
                 json.member("csr", net::encode_base64_url(signing_request(key_, wish_.name)));
               }));
  }
  if (status == "valid") return ask(Stage::chain, text_at(order, {"certificate"}));
  if (status == "pending" || status == "ready" || status == "processing")
    return ask_later(stage_ == Stage::finalized_order ? stage_ : Stage::order, order_url_, reply.retry_after);
  const json::value& error = value_at(order, {"error"});
  throw Failure(Kind::refusal, error.is_object()
                                   ? "the order failed: " + describe_problem(error)
                                   : fmt::format("the order's status is {:.20}", printable(status)));
}

Step Order::take_authorization(const Reply& reply, const json::value& authorization) {
  const std::string_view status = text_at(authorization, {"status"});
  if (status == "valid") {
    valid_authorizations_.push_back(authorization_url_);
    return ask(Stage::order, order_url_);
  }
  if (status == "pending")
    return challenge_ ? ask_later(Stage::authorization, authorization_url_, reply.retry_after)
                      : answer_challenge(authorization);
  for (const json::value& challenge : items_at(authorization, {"challenges"})) {
    if (const json::value& error = value_at(challenge, {"error"}); error.is_object())
      throw Failure(
          Kind::failed_challenge,
          fmt::format("{:.20} failed: {}", printable(text_at(challenge, {"type"})), describe_problem(error)));
  }
  throw Failure(Kind::refusal, fmt::format("the authorization's status is {:.20}", printable(status)));
}

Step Order::answer_challenge(const json::value& authorization) {
  for (const ChallengeType type : wish_.challenges) {
    for (const json::value& offered : items_at(authorization, {"challenges"})) {
      const std::string_view token = text_at(offered, {"token"});
      if (text_at(offered, {"type"}) != challenge_names[static_cast<std::size_t>(type)] || !is_token(token))
        continue;
      challenge_ = type;
      // One that an earlier order has started must not be started again.
      const bool is_started = text_at(offered, {"status"}) == "processing";
      stage_ = is_started ? Stage::authorization : Stage::challenge;
      is_started ? post_later(account_, authorization_url_, "")
                 : post_later(account_, text_at(offered, {"url"}), "{}");
      return Challenge{type, std::string(token), fmt::format("{}.{}", token, account_.key.thumbprint())};
    }
  }
  throw Failure(Kind::refusal, "the authority offers no challenge that the gateway can answer");
}

Step Order::take_chain(const std::string& chain) {
  constexpr std::string_view begin = "-----BEGIN";
  for (std::size_t at = chain.find(begin); at != std::string::npos; at = chain.find(begin, at + 1)) {
    if (!std::string_view(chain).substr(at + begin.size()).starts_with(" CERTIFICATE-----"))
      throw Failure(Kind::refusal, "what the authority sent holds more than certificates");
  }
  try {
    // The key is last, so that a record which is cut anywhere is seen to be damaged.
    certificate_ = Certificate::parse(chain + (chain.ends_with('\n') ? "" : "\n") + key_.pem(), wish_.name,
                                      "what the authority sent");
  } catch (const config::Invalid& invalid) {
    throw Failure(Kind::refusal, invalid.what());
  }
  return Done{};
}

std::optional<Step> Order::recover(Failure& failure) {
  if (stage_ == Stage::new_order) {
    // It may have been replaced already, or be another account's.
    if (failure.kind != Kind::refusal || std::exchange(wish_.replaces, {}).empty()) return std::nullopt;
    return begin();
  }
  const bool may_pass_soon =
      failure.kind == Kind::outage ||
      (failure.kind == Kind::rate_limit && failure.retry_after.value_or(1h) <= longest_pause);
  if (!may_pass_soon || ++outages_ > max_outages) return std::nullopt;
  const Duration wait = failure.retry_after.value_or(250ms * (1 << outages_));
  // Whether a request with an effect has arrived shows in what it was to change.
  if (stage_ == Stage::finalized_order) return ask_later(Stage::order, order_url_, wait);
  if (stage_ != Stage::challenge) return pause(wait);
  challenge_.reset();
  return ask_later(Stage::authorization, authorization_url_, wait);
}

Step Order::ask(Stage stage, std::string_view url, std::string payload) {
  stage_ = stage;
  return post(account_, url, std::move(payload));
}

Step Order::ask_later(Stage stage, std::string_view url, std::optional<Duration> advised) {
  stage_ = stage;
  post_later(account_, url, "");
  return pause(advised);
}

Pause Order::pause(std::optional<Duration> advised) {
  if (waited_ >= max_wait)
    throw Failure(Kind::refusal, "the authority has not finished the order in " + format_duration(max_wait));
  const Duration span =
      std::clamp<Duration>(advised.value_or(std::min<Duration>(waited_, 5s)), 250ms, longest_pause);
  waited_ += span;
  return {span};
}

}  // namespace tidegate::acme
