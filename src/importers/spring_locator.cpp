#include <algorithm>

#include "spring_gateway.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/routing/rewrite.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

/// Stands for any service's name in the discovery locator's expressions.
constexpr std::string_view any_service = "any0service";

/// Evaluates SpEL that only joins quoted text, numbers and the service's name.
std::string evaluate_for_service(const std::string& expression, Origin at) {
  const std::string text = as_plain_text(expression);
  std::string out;
  for (std::string_view rest = trim(text); !rest.empty(); rest = trim(rest)) {
    if (rest.starts_with('\'') || rest.starts_with('"')) {
      const char quote = rest.front();
      rest.remove_prefix(1);
      out += take_until(rest, quote);
    }
    const std::string_view term = trim(take_until(rest, '+'));
    if (term == "serviceId" || term == "serviceId.toLowerCase()") {
      out += any_service;
    } else if (term.empty() || parse_number<int>(term)) {
      out += term;
    } else {
      throw Unsupported(at, "the discovery locator's expression needs Java");
    }
  }
  return out;
}

bool has_lower_case_call(const Value& value) {
  return contains(value.scalar, "toLowerCase") ||
         std::ranges::any_of(value.children(), [](const auto& child) { return has_lower_case_call(*child); });
}

}  // namespace

void add_spring_locator(SpringGateway& gateway, const Value& locator) {
  locator.skip();
  if (!locator["enabled"].flag()) return;
  Route route{"services", locator.at, {INT64_MAX}};
  const std::vector<SpringCall> conditions = SpringCall::all_in(locator["predicates"], evaluate_for_service);
  SpringPredicates predicates;
  for (const SpringCall& predicate : conditions) predicates.add(predicate, gateway.model, route.notes);
  const std::string own_part = fmt::format("/{}", any_service);
  const std::string pattern = predicates.patterns.empty() ? own_part + "/**" : predicates.patterns.front();
  const PathCondition path =
      PathCondition::of(http::with_first_slash(pattern), PathCondition::Dialect::spring);
  if (!path.prefix || !path.prefix->ends_with(own_part) || predicates.patterns.size() > 1 ||
      (predicates.patterns.empty() && !conditions.empty()) ||
      contains(predicates.conditions.flow(), any_service))
    throw Unsupported(
        locator.at,
        "the discovery locator, whose routes do not each match one prefix that ends in the service's name");
  route.match = Yaml::map({{"prefix", path.prefix->substr(0, path.prefix->size() - own_part.size())}});
  route.match.merge(predicates.conditions);

  SpringEffects effects = gateway.effects_of(SpringCall::all_in(locator["filters"], evaluate_for_service),
                                             route, path, locator["metadata"]);
  if (!locator["filters"]) effects.path.replace(own_part + "/?", "/");
  const std::optional<std::string> sent = effects.path.apply("/0");
  if (sent != "/0" && sent != *path.prefix + "/0")
    throw Unsupported(
        locator.at,
        "the discovery locator, whose filters neither keep the path nor take off all of its prefix");
  route.action = gateway.boot.services_action({}, sent == "/0", locator.at);
  effects.path = PathEdits(std::nullopt);
  gateway.add_forwarding(route, effects, std::string(routing::Rewrite::endpoint_host));
  route.filters = std::move(effects.filters.filters);
  route.notes.append(effects.notes);
  if (const Value& include = locator["include-expression"]; include.text("true") != "true")
    route.notes.close(include.at, "include-expression needs Java; list the services under only");
  if (const Value& url = locator["url-expression"])
    route.notes.leave_out(url.at, "url-expression, which needs Java");
  const bool is_lower_case = locator["lower-case-service-id"].flag() ||
                             route.action.get("services").get("from").text() != "eureka" ||
                             has_lower_case_call(locator["predicates"]);
  if (!is_lower_case)
    route.notes.leave_out(locator.at,
                          "Eureka's names in capitals; a service is reached by its name in lower case");
  const auto hides_it = [&](const Route& other) {
    return other.rank.front() >= 0 && (!other.match || other.match == route.match);
  };
  if (std::ranges::any_of(gateway.model.routes, hides_it))
    route.notes.leave_out(locator.at,
                          "the routes of discovered services, where a route for every path takes their "
                          "requests; write one for each that clients call");
  gateway.model.routes.push_back(std::move(route));
}

}  // namespace tidegate::importers
