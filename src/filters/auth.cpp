#include "auth.hpp"

#include <algorithm>

namespace tidegate::filters {

using http::Reason;

Verdict challenge(http::Exchange& exchange, std::string_view www_authenticate, std::string_view detail) {
  exchange.refuse(Reason::unauthorized, detail);
  exchange.response.headers.add("WWW-Authenticate", www_authenticate);
  return Verdict::replied;
}

std::string checked_realm(std::string_view realm) {
  if (realm.find_first_of("\"\\") != std::string_view::npos)
    throw config::Invalid("cannot hold quotes or backslashes");
  return http::checked_header_value(realm);
}

void remove_with_lookalikes(http::Headers& headers, std::string_view name) {
  const auto folded = [](char c) { return c == '_' ? '-' : to_lower(c); };
  const auto alike = [&](const http::Header& header) {
    return std::ranges::equal(header.name, name, {}, folded, folded);
  };
  for (auto found = std::ranges::find_if(headers, alike); found != headers.end();
       found = std::ranges::find_if(headers, alike))
    headers.remove(found->name);
}

std::string_view RemovedCredentials::find(const http::Exchange& exchange, From from, std::string_view name) {
  if (const auto* removed = exchange.attached<RemovedCredentials>()) {
    for (const Entry& entry : removed->entries) {
      if (entry.from == from && entry.name == name) return entry.value;
    }
  }
  return {};
}

bool is_narrower(const std::vector<std::string>& list, const std::vector<std::string>& other) {
  const TextSet allowed(other.begin(), other.end());
  return other.empty() || (!list.empty() && std::ranges::all_of(list, [&](const std::string& each) {
           return allowed.contains(each);
         }));
}

void AllowList::describe(config::Fields& fields) {
  fields.add("allow", names_, config::non_empty_list(config::Reference("consumer")),
             "The consumers that may pass. By default, all.");
  if (fields.checking()) allowed_.insert(names_.begin(), names_.end());
}

Verdict AllowList::admit(http::Exchange& exchange, std::string_view consumer) const {
  exchange.info.consumer = consumer;
  if (allowed_.empty() || allowed_.contains(consumer)) return Verdict::pass;
  return refuse(exchange, Reason::forbidden, "the consumer is not in the filter's allow list");
}

Verdict AllowList::as_logged(http::Exchange& exchange, Simulation& simulation) const {
  if (!exchange.info.consumer.empty()) return admit(exchange, exchange.info.consumer);
  const Verdict verdict = simulation.as_logged(exchange, {Reason::unauthorized, Reason::auth_unavailable});
  simulation.undecided = verdict == Verdict::pass;
  return verdict;
}

}  // namespace tidegate::filters
