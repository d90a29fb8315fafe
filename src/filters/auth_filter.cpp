#include "auth_filter.hpp"

#include <algorithm>

#include "tidegate/filters/caller_evidence.hpp"

namespace tidegate::filters {

using http::Reason;
using Result = Check::Result;

void AuthFilter::describe_optional(config::Fields& fields) {
  fields.add("optional", is_optional, config::Boolean{},
             "Lets a request with no credential pass, as no consumer. A wrong one is still refused.");
}

Verdict AuthFilter::conclude(http::Exchange& exchange, const Check& check) const {
  if (check.result == Result::verified) return accept(exchange, check);
  if (check.result == Result::pending) return Verdict::wait;
  if (check.result != Result::absent || !is_optional) return reject(exchange, check);
  remove_credentials(exchange, {});
  return Verdict::pass;
}

Verdict AuthFilter::accept(http::Exchange& exchange, const Check& check) const {
  const CredentialPlace* place = check.credential.place;
  const bool is_in_query = place != nullptr && place->from == CredentialPlace::From::query;
  note_credential(exchange, proof_in(exchange, check), is_in_query ? std::string_view(place->name) : "");
  return admit(exchange, check);
}

Verdict AuthFilter::reject(http::Exchange& exchange, const Check& check) const {
  if (check.result == Result::unavailable) return refuse(exchange, Reason::auth_unavailable, check.detail);
  exchange.refuse(Reason::unauthorized, check.detail);
  exchange.response.headers.add("WWW-Authenticate", check.challenge);
  return Verdict::replied;
}

Task<Verdict> AuthFilter::on_request_async(http::Exchange& exchange) const {
  const Check check = co_await verify_async(exchange);
  co_return exchange.stopped() ? refuse_stopped(exchange) : conclude(exchange, check);
}

Verdict AuthFilter::simulate(http::Exchange& exchange, Simulation& simulation) const {
  if (simulation.logged)
    return exchange.info.caller.consumer.empty() ? replay_without_consumer(exchange, simulation, is_optional)
                                                 : admit_logged(exchange, simulation);
  const Verdict verdict = conclude(exchange, verify_offline(exchange, simulation));
  if (verdict == Verdict::pass) describe_caller(exchange, simulation);
  return verdict;
}

void look_up_logged_caller(http::Exchange& exchange, const auth::Consumers& consumers) {
  http::Caller& caller = exchange.info.caller;
  if (const auth::Consumer* listed = consumers.by_name(caller.consumer))
    caller = listed->caller(caller.credential);
}

Verdict replay_without_consumer(http::Exchange& exchange, Simulation& simulation, bool is_optional) {
  const Verdict verdict = simulation.as_logged(exchange, {Reason::unauthorized, Reason::auth_unavailable});
  simulation.undecided = verdict == Verdict::pass && !is_optional;
  return verdict;
}

void describe_caller(const http::Exchange& exchange, Simulation& simulation) {
  const http::Caller& caller = exchange.info.caller;
  if (simulation.detail.empty()) {
    simulation.detail = caller.summary();
  } else if (!caller.consumer.empty()) {
    simulation.detail = caller.summary() + ", " + simulation.detail;
  }
}

bool is_narrower(const std::vector<std::string>& list, const std::vector<std::string>& other) {
  return other.empty() || (!list.empty() && includes_all(other, list));
}

bool includes_all(const std::vector<std::string>& list, const std::vector<std::string>& other) {
  const TextSet entries(list.begin(), list.end());
  return std::ranges::all_of(other, [&](const std::string& each) { return entries.contains(each); });
}

Verdict forbid(http::Exchange& exchange, std::string_view detail) {
  exchange.refuse(Reason::forbidden, detail);
  if (exchange.info.caller.claims != nullptr)
    exchange.response.headers.add("WWW-Authenticate",
                                  R"(Bearer realm="tidegate", error="insufficient_scope")");
  return Verdict::replied;
}

}  // namespace tidegate::filters
