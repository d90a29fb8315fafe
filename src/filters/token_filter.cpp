#include "token_filter.hpp"

#include <algorithm>
#include <forward_list>

#include <boost/container/small_vector.hpp>
#include <fmt/format.h>

namespace tidegate::filters {

using Result = Check::Result;

/// Keeps every token that the request passed with, since a filter may hold a view of an earlier one's claims.
struct TokenFilter::Held {
  boost::container::small_vector<std::shared_ptr<const auth::Token>, 1> tokens;
  std::forward_list<std::vector<std::string_view>> groups;
};

void TokenFilter::describe_token(config::Fields& fields) {
  using namespace config;
  fields.add("issuer", issuers_, non_empty_list(Text{}), "The iss claim must be one of these.");
  fields.add("audience", audiences_, non_empty_list(Text{}), "The aud claim must hold one of these.");
  fields.add("require", required_, Map{Text{}, Text{}}, "Claims, and a value that each must be or hold.");
  fields.add("needs", needed_claims_, List{Text{}}, "Claims that a token must have, such as exp.");
  fields.add("max_lifetime", max_lifetime_, Optional{Span{}},
             "A token must expire within this time from now.");
  fields.add("leeway", leeway_, Span{0s, 24h}, "How far the issuer's clock may be off.");
  fields.add("header", header_, Checked(http::checked_settable_header),
             "The header that holds the token, after the word Bearer.");
  fields.add("cookie", cookie_, Checked(http::checked_header_name),
             "A cookie that may hold the token instead.");
  fields.add("query", query_, Text{}, "A query parameter that may hold the token instead.");
  fields.add("plan_claim", plan_claim_, Text{}, "The claim that gives the caller's plan.");
  fields.add("groups_claim", groups_claim_, Text{}, "The claim that gives the caller's groups.");
  fields.add("consumer_prefix", consumer_prefix_, Checked(http::checked_header_value),
             "Stands before the sub of a token that is no consumer's, to keep the two kinds of name apart.");
  describe_optional(fields);
}

void TokenFilter::prepare(Context& context) {
  consumers_ = context.consumers;
  places_.add(CredentialPlace::From::header, header_, "Bearer");
  places_.add(CredentialPlace::From::cookie, cookie_);
  places_.add(CredentialPlace::From::query, query_);
  places_.hide_in_log(context);
  if (consumers_->has_subjects() && !verifies_issuer())
    context.reader.note(context.place,
                        "verifies no issuer, so whoever issues its tokens can pass for a consumer's subjects "
                        "of another issuer; add issuer");
}

CallerOrigins TokenFilter::origins() const {
  return {.consumers = consumers_->has_subjects(),
          .bare_names = consumer_prefix_.empty(),
          .prefixed_names = !consumer_prefix_.empty(),
          .plans = !plan_claim_.empty(),
          .groups = !groups_claim_.empty()};
}

bool TokenFilter::is_as_strict_as(const Filter& other) const {
  const auto& theirs = dynamic_cast<const TokenFilter&>(other);
  return is_narrower(issuers_, theirs.issuers_) && is_narrower(audiences_, theirs.audiences_) &&
         includes_all(needed_claims_, theirs.needed_claims_) &&
         max_lifetime_.value_or(Duration::max()) <= theirs.max_lifetime_.value_or(Duration::max()) &&
         std::ranges::all_of(theirs.required_, [&](const auto& claim) {
           return std::ranges::find(required_, claim) != required_.end();
         });
}

Check TokenFilter::without_token(const Credential& credential) {
  return {credential.place == nullptr ? Result::absent : Result::wrong, "no bearer token",
          R"(Bearer realm="tidegate")"};
}

Check TokenFilter::bad_token(std::string_view fault) {
  return {Result::wrong, fault, R"(Bearer realm="tidegate", error="invalid_token")"};
}

bool TokenFilter::accepts_issuer_of(const auth::Token& token) const {
  return issuers_.empty() || token.claims.has_any("iss", issuers_);
}

std::string_view TokenFilter::fault_in(const auth::Token& token) const {
  const double now = static_cast<double>(wall_clock()) / 1e6;
  if (token.expires && now >= *token.expires + to_seconds(leeway_)) return "the token has expired";
  if (token.not_before && now < *token.not_before - to_seconds(leeway_)) return "the token is not valid yet";
  if (max_lifetime_ && (!token.expires || *token.expires > now + to_seconds(*max_lifetime_ + leeway_)))
    return "the token lasts longer than max_lifetime";
  for (const std::string& claim : needed_claims_) {
    if (!http::find_in(token.claims.texts, claim)) return "the token lacks a claim that the filter needs";
  }
  if (!accepts_issuer_of(token)) return "the token's issuer is wrong";
  return audiences_.empty() || token.claims.has_any("aud", audiences_) ? "" : "the token's audience is wrong";
}

Check TokenFilter::check_claims(http::Exchange& exchange, const Credential& credential,
                                std::shared_ptr<const auth::Token> token) const {
  if (const std::string_view fault = fault_in(*token); !fault.empty()) return bad_token(fault);
  Held& held = state<Held>(exchange);
  return {Result::verified,
          {},
          {},
          credential,
          caller_of(exchange, *held.tokens.emplace_back(std::move(token)), held)};
}

http::Caller TokenFilter::caller_of(http::Exchange& exchange, const auth::Token& token, Held& held) const {
  const std::string_view subject = subject_of(token);
  http::Caller caller{subject};
  if (const auth::Consumer* listed = consumers_->by_subject(token.issuer, subject)) {
    caller = listed->caller();
  } else if (!subject.empty() && !consumer_prefix_.empty()) {
    caller.consumer = exchange.request.headers.text.join({consumer_prefix_, subject});
  }
  caller.claims = &token.claims;
  if (caller.plan.empty() && !plan_claim_.empty())
    caller.plan = http::find_in(token.claims.texts, plan_claim_).value_or("");
  if (groups_claim_.empty()) return caller;

  auto& groups = held.groups.emplace_front(caller.groups.begin(), caller.groups.end());
  for (const auto& [claim, value] : token.claims.items) {
    if (claim == groups_claim_ && std::ranges::find(caller.groups, value) == caller.groups.end())
      groups.push_back(value);
  }
  caller.groups = groups;
  return caller;
}

Verdict TokenFilter::admit(http::Exchange& exchange, const Check& check) const {
  exchange.info.caller.replace_with(check.caller);
  places_.forward(exchange, check.credential);
  for (const auto& [claim, value] : required_) {
    if (!check.caller.is_unknown && !check.caller.claims->has(claim, value))
      return forbid(exchange, fmt::format("the token lacks the required {}", claim));
  }
  return Verdict::pass;
}

Verdict TokenFilter::admit_logged(http::Exchange& exchange, Simulation& simulation) const {
  http::Caller& caller = exchange.info.caller;
  const std::string_view logged_plan = caller.plan;
  if (consumers_->has_subjects(caller.consumer)) look_up_logged_caller(exchange, *consumers_);
  if (caller.plan.empty() && !plan_claim_.empty()) caller.plan = logged_plan;
  caller.is_unknown = !groups_claim_.empty();
  return required_.empty() ? Verdict::pass : simulation.as_logged(exchange, {http::Reason::forbidden});
}

}  // namespace tidegate::filters
