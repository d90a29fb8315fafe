#include "replayer.hpp"

#include <algorithm>

#include "tidegate/http/target.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"

namespace tidegate::cli {

Replayer::Replayer(const gateway::Snapshot& snapshot)
    : routes(snapshot.routes.size()),
      snapshot_(snapshot),
      any_header_conditions_(std::ranges::any_of(
          snapshot.options.routes, [](const auto& route) { return !route->match.headers.empty(); })) {}

void Replayer::take(const LogEntry& entry) {
  ++total.requests;
  // It was refused before any route was looked for.
  if (entry.route.empty() && entry.reason != http::Reason::no_route) return;
  const proxy::SimulatedExchange exchange;
  http::Request& request = exchange->request;
  request.method = entry.method;
  request.host = entry.host;
  request.target = entry.target;
  request.headers.add_borrowed(http::Field::host, "Host", entry.host);
  if (!entry.user_agent.empty())
    request.headers.add_borrowed(http::Field::user_agent, "User-Agent", entry.user_agent);
  exchange->info.listener = entry.listener;
  exchange->info.client = entry.client;
  exchange->info.client_text = entry.client_text;
  exchange->info.consumer = entry.consumer;

  const std::optional<std::size_t> route = snapshot_.find_route(*exchange);
  if (depends_on_headers(*exchange)) {
    ++total.undecided;
    return;
  }
  const std::string_view name = route ? std::string_view(snapshot_.routes[*route]->options->name) : "";
  if (name != entry.route) ++route_changes[{entry.route, std::string(name)}];
  if (route) run_filters(*route, entry, *exchange);
}

bool Replayer::depends_on_headers(const http::Exchange& exchange) const {
  const http::Request& request = exchange.request;
  const bool may_be_preflight = request.method == "OPTIONS";
  if ((!any_header_conditions_ && !may_be_preflight) || exchange.info.path.empty()) return false;
  Arena& arena = request.headers.text;
  for (const std::size_t index : snapshot_.router->candidates(
           {exchange.info.listener, http::host_name(request.host, arena), exchange.info.path})) {
    const proxy::Route& route = *snapshot_.routes[index];
    const routing::Match& match = route.options->match;
    if (may_be_preflight && route.preflight_filter() != nullptr) return true;
    const auto unmet = snapshot_.router->first_unmet(index, request);
    const auto holds = [&](const auto& condition) {
      return condition.second.holds(http::query_value(request.query(), condition.first, arena));
    };
    if ((unmet && unmet->kind == "method") || !std::ranges::all_of(match.query, holds)) continue;
    const auto is_logged = [](const auto& condition) {
      return iequals(condition.first, "User-Agent") || iequals(condition.first, "Host");
    };
    const auto fails = [&](const auto& condition) {
      return is_logged(condition) && !condition.second.holds(request.headers.find(condition.first));
    };
    if (std::ranges::none_of(match.headers, fails)) return !std::ranges::all_of(match.headers, is_logged);
  }
  return false;
}

void Replayer::run_filters(std::size_t route, const LogEntry& entry, http::Exchange& exchange) {
  Counts& counts = routes[route];
  ++counts.requests;
  if (!snapshot_.routes[route]->enter(exchange)) return;
  bool undecided = false;
  for (const proxy::Layer& layer : snapshot_.routes[route]->listed_layers()) {
    filters::Simulation simulation{filters::Simulation::Logged{entry.time, entry.reason}};
    const filters::Verdict verdict = layer.filter->simulate(exchange, simulation);
    undecided |= simulation.undecided;
    if (verdict == filters::Verdict::pass) continue;
    if (exchange.failure.reason != http::Reason::rate_limited) break;
    ++counts.limited;
    ++total.limited;
    ++limited_clients[{std::string(simulation.limit), simulation.key}];
    return;
  }
  counts.undecided += undecided ? 1 : 0;
  total.undecided += undecided ? 1 : 0;
}

}  // namespace tidegate::cli
