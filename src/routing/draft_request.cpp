#include "draft_request.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"

namespace tidegate::routing {

using http::Field;
using ValueOf = Solver::ValueOf;

namespace {

template <class Part, class Condition>
void demand(Part& part, const Condition& condition, bool is_wanted) {
  (is_wanted ? part.demands.wanted : part.demands.unwanted).emplace_back(condition);
}

bool take_first_fit(DraftRequest::NamedPart& part, const std::vector<std::string>& candidates) {
  const auto holds = [&](const ValueCondition* condition) { return condition->holds(part.value); };
  return std::ranges::any_of(candidates, [&](const std::string& candidate) {
    part.value = candidate;
    return std::ranges::all_of(part.demands.wanted, holds) &&
           std::ranges::none_of(part.demands.unwanted, holds);
  });
}

Found find_header(DraftRequest& draft, const std::string& name, DraftRequest::NamedPart& part,
                  Solver& solver) {
  // The gateway sets, or drops, these before it looks for a route.
  constexpr std::uint32_t not_the_clients =
      http::hop_by_hop | http::set_of(Field::x_request_id, Field::x_forwarded_for, Field::x_forwarded_host,
                                      Field::forwarded_other);
  const Field field = http::field_of(name);
  if (field == Field::x_forwarded_proto) {
    if (take_first_fit(part, {draft.tls ? "https" : "http", "http", "https"})) {
      draft.tls = part.value == "https";
      return Found::yes;
    }
  } else if (field == Field::host) {
    std::vector<std::string> candidates = {draft.host, draft.host + ":8080"};
    for (const ValueCondition* condition : part.demands.wanted) {
      if (condition->exact && http::is_authority(*condition->exact)) candidates.push_back(*condition->exact);
    }
    if (take_first_fit(part, candidates)) return Found::yes;
  }
  const Found found = solver.find_value(part.demands, ValueOf::header, part.value);
  const bool is_free = field != Field::x_forwarded_proto && field != Field::host &&
                       (http::set_of(field) & not_the_clients) == 0;
  return found == Found::yes && !is_free ? Found::too_hard : found;
}

/// The headers and the query of a draft.
struct Spelling {
  Spelling(const DraftRequest& draft, const TextSet& secrets) : authority(draft.host) {
    std::string cookies;
    for (const auto& [key, part] : draft.named) {
      if (!part.value) continue;
      const auto& [kind, name] = key;
      const bool is_secret = secrets.contains(*part.value);
      const std::string value = is_secret ? "<hidden>" : *part.value;
      if (kind == ValueOf::query) {
        query += fmt::format("{}{}={}", query.empty() ? '?' : '&', http::percent_encode(name),
                             is_secret ? value : http::percent_encode(value));
      } else if (kind == ValueOf::cookie) {
        cookies += fmt::format("{}{}={}", cookies.empty() ? "" : "; ", name, value);
      } else if (name == "host") {
        authority = value;
        has_fixed_authority = true;
      } else if (name != "x-forwarded-proto") {
        headers.emplace_back(name, value);
      }
    }
    if (!cookies.empty()) headers.emplace_back("cookie", cookies);
  }

  std::string authority;
  bool has_fixed_authority = false;
  std::string query;
  config::Named<std::string> headers;
};

}  // namespace

std::vector<DraftRequest::Constraint> DraftRequest::constraints_of(const Match& match,
                                                                   const PathPattern& pattern,
                                                                   Solver& solver) {
  std::vector<Constraint> constraints;
  constraints.emplace_back([pattern, &solver](DraftRequest& draft, bool is_wanted) {
    demand(draft.path, pattern, is_wanted);
    return solver.find_path(draft.path.demands, draft.path.value);
  });
  if (!match.methods.empty()) {
    constraints.emplace_back([&match](DraftRequest& draft, bool is_wanted) {
      demand(draft.method, match.methods, is_wanted);
      return Solver::find_method(draft.method.demands, draft.method.value);
    });
  }
  if (!match.clients.empty()) {
    constraints.emplace_back([&match](DraftRequest& draft, bool is_wanted) {
      demand(draft.client, match.clients, is_wanted);
      return Solver::find_client(draft.client.demands, draft.client.value);
    });
  }
  const auto add_named = [&](ValueOf kind, const config::Named<ValueCondition>& conditions) {
    for (const auto& entry : conditions) {
      constraints.emplace_back([kind, &entry, &solver](DraftRequest& draft, bool is_wanted) {
        const std::string name = kind == ValueOf::header ? lowercase(entry.first) : entry.first;
        NamedPart& part = draft.named[{kind, name}];
        demand(part, &entry.second, is_wanted);
        return kind == ValueOf::header ? find_header(draft, name, part, solver)
                                       : solver.find_value(part.demands, kind, part.value);
      });
    }
  };
  add_named(ValueOf::header, match.headers);
  add_named(ValueOf::cookie, match.cookies);
  add_named(ValueOf::query, match.query);
  return constraints;
}

void DraftRequest::fill(http::Request& request) const {
  const Spelling spelling(*this, {});
  Arena& arena = request.headers.text;
  request.method = method.value;
  request.host = arena.keep(spelling.authority);
  request.target = arena.join({path.value, spelling.query});
  for (const auto& [name, value] : spelling.headers) {
    // A value that no client can send leaves its condition unmet.
    if (http::is_field_value(value)) request.headers.add(name, trim(value));
  }
  request.headers.add("X-Forwarded-Proto", tls ? "https" : "http");
  request.headers.add("X-Forwarded-Host", request.host);
  request.headers.add("X-Forwarded-For", client.value.text());
  request.headers.add("X-Request-Id", "new");
}

SampleRequest DraftRequest::sample(std::uint16_t port, const TextSet& secrets) const {
  Spelling spelling(*this, secrets);
  if (port != 0 && port != (tls ? 443 : 80)) {
    if (spelling.has_fixed_authority) spelling.headers.emplace_back("host", spelling.authority);
    spelling.authority = fmt::format("{}:{}", host, port);
  }
  return {.url = fmt::format("{}://{}{}{}", tls ? "https" : "http", spelling.authority, path.value,
                             spelling.query),
          .method = method.value,
          .headers = std::move(spelling.headers),
          .client = client.value.text()};
}

}  // namespace tidegate::routing
