#include "tidegate/gateway/explain.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"
#include "tidegate/proxy/forwarding.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"

namespace tidegate::gateway {

namespace {

constexpr std::size_t max_other_routes = 20;

std::string_view listener_for(const Options& options, const ExplainRequest& question, const http::Url& url) {
  const auto asked_for = [&](const auto& listener) {
    return question.listener.empty() ? listener->address.port == url.port
                                     : listener->name == question.listener;
  };
  const auto found = std::ranges::find_if(options.listeners, asked_for);
  if (found != options.listeners.end()) return (*found)->name;
  if (!question.listener.empty())
    throw config::Invalid(fmt::format("no listener is named \"{}\"", question.listener));
  return options.listeners.front()->name;
}

void fill_exchange(const Snapshot& snapshot, const ExplainRequest& question, http::Exchange& exchange) {
  const http::Url url = http::Url::parse(trim(question.url));
  const std::optional<net::Ip> client = net::Ip::from(question.client);
  if (!client) throw config::Invalid(fmt::format("the client \"{}\" is not an IP address", question.client));
  http::Request& request = exchange.request;
  request.method = exchange.keep(http::checked_method(question.method));
  request.target = exchange.keep(url.target);
  for (const auto& [name, value] : question.headers)
    request.headers.add(http::checked_header_name(trim(name)), http::checked_header_value(trim(value)));
  if (!request.headers.has(http::Field::host)) request.headers.add("Host", url.authority);
  request.host = request.headers.get(http::Field::host);
  request.length = parse_number<std::uint64_t>(request.headers.get(http::Field::content_length));
  http::RequestInfo& info = exchange.info;
  info.client = info.peer = *client;
  info.client_text = info.peer_text = exchange.keep(client->text());
  info.tls = url.tls;
  info.listener = listener_for(snapshot.options, question, url);
  proxy::identify_client(exchange, snapshot.options.server.trusted_proxies);
}

std::vector<Explanation::OtherRoute> other_routes_for(const Snapshot& snapshot,
                                                      std::optional<std::size_t> winner,
                                                      const http::Exchange& exchange) {
  const http::RequestInfo& info = exchange.info;
  const std::string_view host = http::host_name(info.host, exchange.request.headers.text);
  std::vector<Explanation::OtherRoute> other_routes;
  if (info.path.empty()) return other_routes;
  for (const std::size_t index : snapshot.router->candidates({info.listener, host, info.path})) {
    if (index == winner || other_routes.size() == max_other_routes) continue;
    const proxy::RouteOptions& other = *snapshot.routes[index]->options;
    if (const auto unmet = snapshot.router->first_unmet(index, exchange.request)) {
      other_routes.push_back(
          {other.name, fmt::format("its condition on the {}{}{} does not hold", unmet->kind,
                                   unmet->name.empty() ? "" : " ", unmet->name)});
    } else if (winner) {
      other_routes.push_back(
          {other.name,
           fmt::format("{} {}", snapshot.routes[*winner]->options->name,
                       routing::why_outranked(snapshot.routes[*winner]->options->match, other.match, host))});
    }
  }
  return other_routes;
}

/// Notes the response, if there is one and it is the first.
void note_answer(http::Exchange& exchange, Explanation& explanation) {
  const http::Failure& failure = exchange.failure;
  if (failure && explanation.refusal.empty() && explanation.outcome.empty())
    explanation.refusal = fmt::format("{}{}{}", http::info(failure.reason).name,
                                      failure.detail.empty() ? "" : ": ", failure.detail);
  if (!failure && exchange.response.status != 0 && explanation.outcome.empty()) {
    const auto location = exchange.response.headers.find("Location");
    explanation.outcome =
        fmt::format("{}{}{}", exchange.response.status, location ? " to " : "", location.value_or(""));
  }
  exchange.response.clear();
  exchange.failure = {};
}

/// An upstream's settings are null in a config that is not being served.
bool has_usable_endpoint(const Snapshot& snapshot, const upstream::Upstream& upstream) {
  using balance::Availability;
  using upstream::Health;
  if (!upstream.settings()) {
    const auto& listed = snapshot.options.upstreams;
    return !std::ranges::find(listed, upstream.name, [](const auto& named) {
              return named.first;
            })->second->endpoints.empty();
  }
  return std::ranges::any_of(
      std::array{Availability::available, Availability::unprobed, Availability::ejected},
      [&](Availability availability) {
        return upstream.health.weight(Health::local_zone, availability) +
                   upstream.health.weight(Health::other_zones, availability) >
               0;
      });
}

void note_upstreams(const Snapshot& snapshot, const proxy::Route& route, Explanation& explanation) {
  using resilience::Breaker;
  std::vector<std::string> refusals;
  bool any_takes_calls = false;
  std::uint64_t weight_before = 0;
  for (const auto& [upstream_client, weight_so_far] : route.destinations) {
    if (std::exchange(weight_before, weight_so_far) == weight_so_far) continue;
    const Breaker::Status status = upstream_client.upstream->breaker.status(net::now());
    const bool is_open = status.state == Breaker::State::open;
    if (is_open || !has_usable_endpoint(snapshot, *upstream_client.upstream)) {
      refusals.push_back(fmt::format("{}: upstream {}", is_open ? "breaker_open" : "no_healthy_endpoint",
                                     upstream_client.upstream->name));
    } else {
      any_takes_calls = true;
    }
    if (status.state != Breaker::State::closed)
      explanation.breakers.push_back({upstream_client.upstream->name,
                                      Breaker::state_names[static_cast<std::size_t>(status.state)],
                                      Breaker::force_names[static_cast<std::size_t>(status.force)]});
  }
  if (!any_takes_calls && explanation.refusal.empty() && explanation.outcome.empty())
    explanation.refusal = fmt::format("{}{}", fmt::join(refusals, "; "),
                                      route.options->fallback ? ", so the fallback answers" : "");
}

void follow(const Snapshot& snapshot, const proxy::Route& route, http::Exchange& exchange,
            Explanation& explanation) {
  explanation.route = route.options->name;
  explanation.action = route.options->action();
  if (!route.enter(exchange)) return;
  // It goes on after a refusal, to show what a request that passes would meet.
  for (const proxy::Layer& layer : route.listed_layers()) {
    filters::Simulation simulation;
    if (layer.filter->simulate(exchange, simulation) == filters::Verdict::replied &&
        simulation.detail.empty())
      simulation.detail = exchange.failure ? "refuses: " + exchange.failure.detail : "answers";
    explanation.filters.push_back(
        {layer.type, simulation.detail, std::string(simulation.limit), simulation.key});
    note_answer(exchange, explanation);
  }
  if (route.run_action(exchange) == nullptr) return;
  note_upstreams(snapshot, route, explanation);
  const config::Named<std::uint32_t> upstreams = route.options->upstreams();
  explanation.upstream =
      std::ranges::max_element(upstreams, {}, [](const auto& part) { return part.second; })->first;
  explanation.target = exchange.request.target;
  explanation.host = exchange.request.host;
  for (const auto& [name, weight] : route.options->split)
    explanation.outcome += fmt::format("{}{} {}", explanation.outcome.empty() ? "" : ", ", name, weight);
}

}  // namespace

Explanation explain(const Snapshot& snapshot, const ExplainRequest& question) {
  const proxy::SimulatedExchange exchange;
  fill_exchange(snapshot, question, *exchange);
  Explanation explanation;
  const std::optional<std::size_t> winner = snapshot.find_route(*exchange);
  explanation.other_routes = other_routes_for(snapshot, winner, *exchange);
  if (winner) follow(snapshot, *snapshot.routes[*winner], *exchange, explanation);
  if (!winner) {
    for (const proxy::Layer& layer : snapshot.layers_for_early_reply(*exchange, *snapshot.unrouted)) {
      filters::Simulation simulation;
      layer.filter->simulate(*exchange, simulation);
    }
  }
  note_answer(*exchange, explanation);
  return explanation;
}

std::string Explanation::json() const {
  return json_object([&](JsonWriter& json) {
    json.nullable("route", route);
    json.nullable("action", action);
    json.nullable("upstream", upstream);
    json.nullable("target", target);
    json.nullable("host", host);
    json.nullable("outcome", outcome);
    json.nullable("refusal", refusal);
    json.key("rivals").array([&] {
      for (const OtherRoute& other : other_routes) {
        json.object([&] {
          json.member("route", other.route);
          json.member("why", other.why);
        });
      }
    });
    json.key("breakers").array([&] {
      for (const Breaker& breaker : breakers) {
        json.object([&] {
          json.member("upstream", breaker.upstream);
          json.member("state", breaker.state);
          json.member("force", breaker.force);
        });
      }
    });
    json.key("filters").array([&] {
      for (const Step& step : filters) {
        json.object([&] {
          json.member("type", step.type);
          json.member("detail", step.detail);
          if (step.limit.empty()) return;
          json.member("name", step.limit);
          json.member("key", step.key);
        });
      }
    });
  });
}

}  // namespace tidegate::gateway
