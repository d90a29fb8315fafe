#include "tidegate/gateway/explain.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"
#include "tidegate/http/whole_body.hpp"
#include "tidegate/proxy/forwarding.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"

namespace tidegate::gateway {

namespace {

constexpr std::size_t max_other_routes = 20;

std::string_view listener_for(const Options& options, const routing::SampleRequest& question,
                              const http::Url& url) {
  int port = url.port;
  const auto asked_for = [&](const auto& listener) {
    return question.listener.empty() ? listener->address.port == port : listener->name == question.listener;
  };
  auto found = std::ranges::find_if(options.listeners, asked_for);
  if (found == options.listeners.end() && options.kubernetes) {
    port += options.kubernetes->port_offset;
    found = std::ranges::find_if(options.listeners, asked_for);
  }
  if (found != options.listeners.end()) return (*found)->name;
  if (!question.listener.empty())
    throw config::Invalid(fmt::format("no listener is named \"{}\"", question.listener));
  // A cluster's routes are bound to their ports, so another port's answer would mislead.
  if (!options.listeners.empty() && options.listeners.front()->is_optional && !question.url.starts_with('/'))
    throw config::Invalid(fmt::format("no listener is on port {}", url.port));
  return options.listeners.empty() ? std::string_view() : options.listeners.front()->name;
}

std::vector<Explanation::OtherRoute> other_routes_for(const Snapshot& snapshot,
                                                      std::optional<std::size_t> winner,
                                                      const http::Exchange& exchange) {
  const routing::Router::Address address = Snapshot::recorded_address(exchange);
  std::vector<Explanation::OtherRoute> other_routes;
  if (address.path.empty()) return other_routes;
  for (const std::size_t index : snapshot.router->candidates(address)) {
    if (index == winner || other_routes.size() == max_other_routes) continue;
    const proxy::RouteOptions& other = *snapshot.routes[index]->options;
    const std::string& file = snapshot.options.file_of(other.place.at);
    if (const auto unmet = snapshot.router->first_unmet(index, address, exchange.request)) {
      other_routes.push_back({other.name,
                              fmt::format("its condition on the {}{}{} does not hold", unmet->kind,
                                          unmet->name.empty() ? "" : " ", unmet->name),
                              file});
    } else if (winner) {
      other_routes.push_back({other.name,
                              fmt::format("{} {}", snapshot.routes[*winner]->options->name,
                                          snapshot.router->why_outranked(*winner, index, address)),
                              file});
    }
  }
  return other_routes;
}

/// Notes the response, if there is one and it is the first.
void note_answer(http::Exchange& exchange, Explanation& explanation) {
  const http::Failure& failure = exchange.failure;
  if (failure && explanation.refusal.empty() && explanation.outcome.empty())
    explanation.refusal = failure.summary();
  if (!failure && exchange.response.status != 0 && explanation.refusal.empty() &&
      explanation.outcome.empty()) {
    const auto location = exchange.response.headers.find("Location");
    explanation.outcome =
        fmt::format("{}{}{}", exchange.response.status, location ? " to " : "", location.value_or(""));
  }
  exchange.response.clear();
  exchange.failure = {};
}

/// Nothing is known of the endpoints in a config that is not being served.
bool has_usable_endpoint(const proxy::Destination& destination) {
  using balance::Availability;
  const upstream::Upstream& upstream = *destination.upstream_client.upstream;
  if (!upstream.endpoints()) return destination.lists_endpoints;
  return std::ranges::any_of(
      std::array{Availability::available, Availability::unprobed, Availability::ejected},
      [&](Availability availability) { return upstream.health.has_any(availability); });
}

/// `settled` is null unless the request is certain to go to that destination.
void note_upstreams(const proxy::Route& route, std::span<const proxy::Destination> destinations,
                    const proxy::Destination* settled, Explanation& explanation) {
  using resilience::Breaker;
  std::vector<std::string> refusals;
  bool any_takes_calls = false;
  for (const proxy::Destination& destination : destinations) {
    if (settled != nullptr ? &destination != settled : destination.weight == 0) continue;
    const upstream::UpstreamClient& upstream_client = destination.upstream_client;
    const bool is_routes = &upstream_client.deciding_breaker() == upstream_client.own_breaker();
    const Breaker::Status status = upstream_client.deciding_breaker().status(net::now());
    const bool is_open = status.state == Breaker::State::open;
    if (is_open && is_routes) {
      refusals = {"breaker_open: route " + route.options->name};
    } else if (is_open || !has_usable_endpoint(destination)) {
      refusals.push_back(fmt::format("{}: upstream {}", is_open ? "breaker_open" : "no_healthy_endpoint",
                                     upstream_client.upstream->name));
    } else {
      any_takes_calls = true;
    }
    if (status.state != Breaker::State::closed)
      explanation.breakers.push_back(
          {upstream_client.upstream->name, Breaker::state_names[static_cast<std::size_t>(status.state)],
           Breaker::force_names[static_cast<std::size_t>(status.force)], is_routes});
  }
  if (!any_takes_calls && explanation.refusal.empty() && explanation.outcome.empty())
    explanation.refusal = fmt::format("{}{}", fmt::join(refusals, "; "),
                                      explanation.has_stale_reply ? ", so the stale reply answers"
                                      : route.options->fallback   ? ", so the fallback answers"
                                                                  : "");
}

const upstream::Options& options_of(const Snapshot& snapshot, std::string_view upstream) {
  return *std::ranges::find(snapshot.options.upstreams, upstream, [](const auto& named) {
            return std::string_view(named.first);
          })->second;
}

void name_upstream(const Snapshot& snapshot, std::string_view upstream, Explanation& explanation) {
  const upstream::Options& options = options_of(snapshot, upstream);
  explanation.upstream = upstream;
  explanation.upstream_file = snapshot.options.source_of(options, options.at);
  if (options.discover) explanation.discovery = options.discover->text();
}

void note_script_choice(const Snapshot& snapshot, const proxy::Route& route,
                        const upstream::UpstreamClient& chosen, Explanation& explanation) {
  const proxy::Destination destination(chosen, 1,
                                       options_of(snapshot, chosen.upstream->name).may_have_endpoints());
  note_upstreams(route, {&destination, 1}, &destination, explanation);
  name_upstream(snapshot, destination.name(), explanation);
  explanation.action = "upstream";
  explanation.chosen_by = "lua";
}

void note_destination(const Snapshot& snapshot, const proxy::Route& route, http::Exchange& exchange,
                      Explanation& explanation) {
  using By = proxy::SplitChoice::By;
  const proxy::SplitChoice choice = likeliest_destination(route, exchange);
  note_upstreams(route, route.destinations, choice.by == By::draw ? nullptr : choice.destination,
                 explanation);
  name_upstream(snapshot, choice.destination->name(), explanation);
  if (choice.by != By::draw)
    explanation.chosen_by = choice.failed_over     ? "split_failover"
                            : choice.by == By::key ? "split_by"
                                                   : "split_override";
}

std::string tracing_of(const telemetry::TracingOptions& options, const http::Headers& headers) {
  const auto context = telemetry::TraceContext::extract(headers, options.propagation(), headers.text);
  const std::string_view trace = context.parent ? "joins the caller's trace" : "starts a trace";
  if (!context.is_sampled || !options.follows_caller)
    return fmt::format("{}, sampled at {}%", trace, options.sample);
  return fmt::format("{}, {} as the caller says", trace, *context.is_sampled ? "sampled" : "not sampled");
}

void follow(const Snapshot& snapshot, const proxy::Route& route, http::Exchange& exchange,
            Explanation& explanation) {
  explanation.route = route.options->name;
  explanation.description = route.options->description;
  explanation.file = snapshot.options.file_of(route.options->place.at);
  explanation.line = route.options->place.at.line;
  explanation.action = route.options->action();
  if (!route.enter(exchange)) return;
  // It goes on after a refusal, to show what a request that passes would meet.
  for (const proxy::Layer& layer : route.listed_layers()) {
    filters::Simulation simulation;
    if (layer.filter->simulate(exchange, simulation) == filters::Verdict::replied &&
        simulation.detail.empty())
      simulation.detail = exchange.failure ? "refuses: " + exchange.failure.detail : "answers";
    if (layer.filter->runs_script()) {
      simulation.detail = snapshot.without_secrets(simulation.detail);
      exchange.failure.detail = snapshot.without_secrets(exchange.failure.detail);
    }
    explanation.filters.push_back({layer.type, simulation.detail, std::string(simulation.limit),
                                   simulation.key, snapshot.options.file_of(layer.at), layer.at.line});
    explanation.has_stale_reply |= simulation.covers_failure;
    note_answer(exchange, explanation);
  }
  const upstream::UpstreamClient* chosen = route.script_choice(exchange);
  if (chosen != nullptr) {
    note_script_choice(snapshot, route, *chosen, explanation);
  } else if (!route.destinations.empty()) {
    note_destination(snapshot, route, exchange, explanation);
  } else if (const upstream::UpstreamClient* service = route.run_action(exchange)) {
    const discovery::Catalog& catalog = route.options->services->catalog;
    const proxy::Destination destination(*service, 1, true);
    note_upstreams(route, {&destination, 1}, &destination, explanation);
    explanation.upstream = destination.name();
    explanation.upstream_file = explanation.file;
    explanation.discovery = catalog.target_of(destination.name().substr(catalog.prefix().size())).text();
  } else {
    return;
  }
  const bool edits_query = (route.options->rewrite && route.options->rewrite->query) ||
                           std::ranges::count(route.layers, "request_query", &proxy::Layer::type) > 0;
  explanation.target = exchange.request.path();
  const std::string_view query = exchange.request.target.substr(explanation.target.size());
  explanation.target += edits_query ? snapshot.without_secrets(query) : std::string(query);
  if (route.runs_scripts) explanation.target = snapshot.without_secrets(explanation.target);
  explanation.host = host_sent(route, exchange);
  if (chosen != nullptr) return;
  for (const auto& [name, weight] : route.options->split.weights)
    explanation.outcome += fmt::format("{}{} {}", explanation.outcome.empty() ? "" : ", ", name, weight);
}

}  // namespace

void fill_exchange(const Snapshot& snapshot, const routing::SampleRequest& question,
                   http::Exchange& exchange) {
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
  if (!question.body.empty()) http::set_request_body(exchange, question.body);
  http::RequestInfo& info = exchange.info;
  info.client = info.peer = *client;
  info.client_text = info.peer_text = exchange.keep(client->text());
  info.tls = url.tls;
  if (!question.certificate.empty()) {
    auto& certificate = exchange.state_of<net::PeerCertificate>(&snapshot);
    certificate.names = {net::PeerCertificate::normal_name(question.certificate)};
    info.certificate = &certificate;
  }
  info.listener = listener_for(snapshot.options, question, url);
  proxy::identify_client(exchange, snapshot.options.server.trusted_proxies);
}

proxy::SplitChoice likeliest_destination(const proxy::Route& route, http::Exchange& exchange) {
  const proxy::SplitOptions& split = route.options->split;
  proxy::SplitChoice choice = proxy::choose_in_split(route.destinations, split, exchange);
  if (choice.by != proxy::SplitChoice::By::draw) return choice;
  const auto likelihood = [&](const proxy::Destination& each) {
    return std::pair(split.fails_over && each.weight > 0 && each.takes_calls(), each.weight);
  };
  return {&*std::ranges::max_element(route.destinations, {}, likelihood), choice.by};
}

std::string_view host_sent(const proxy::Route& route, const http::Exchange& exchange) {
  return exchange.request.host.empty() && route.options->rewrite ? route.options->rewrite->host
                                                                 : exchange.request.host;
}

std::string_view likeliest_upstream(const proxy::Route& route, http::Exchange& exchange) {
  const upstream::UpstreamClient* client =
      route.destinations.empty() || route.script_choice(exchange) != nullptr
          ? route.run_action(exchange)
          : &likeliest_destination(route, exchange).destination->upstream_client;
  return client != nullptr ? std::string_view(client->upstream->name) : "";
}

Explanation explain(const Snapshot& snapshot, const routing::SampleRequest& question) {
  const proxy::SimulatedExchange exchange;
  fill_exchange(snapshot, question, *exchange);
  Explanation explanation;
  if (const auto& tracing = snapshot.telemetry_settings.tracing)
    explanation.tracing = tracing_of(*tracing, (*exchange).request.headers);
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
    json.nullable("description", description);
    json.nullable("file", file);
    json.key("line");
    file.empty() ? json.null() : json.value(line);
    json.nullable("action", action);
    json.nullable("upstream", upstream);
    json.nullable("upstream_file", upstream_file);
    json.nullable("discovery", discovery);
    json.nullable("chosen_by", chosen_by);
    json.nullable("target", target);
    json.nullable("host", host);
    json.nullable("outcome", outcome);
    json.nullable("refusal", refusal);
    if (!tracing.empty()) json.member("tracing", tracing);
    json.key("rivals").array([&] {
      for (const OtherRoute& other : other_routes) {
        json.object([&] {
          json.member("route", other.route);
          json.member("why", other.why);
          json.member("file", other.file);
        });
      }
    });
    json.key("breakers").array([&] {
      for (const Breaker& breaker : breakers) {
        json.object([&] {
          json.member("upstream", breaker.upstream);
          json.member("state", breaker.state);
          json.member("force", breaker.force);
          if (breaker.is_routes) json.member("route", route);
        });
      }
    });
    json.key("filters").array([&] {
      for (const Step& step : filters) {
        json.object([&] {
          json.member("type", step.type);
          json.member("detail", step.detail);
          json.member("file", step.file);
          json.member("line", step.line);
          if (step.limit.empty()) return;
          json.member("name", step.limit);
          json.member("key", step.key);
        });
      }
    });
  });
}

}  // namespace tidegate::gateway
