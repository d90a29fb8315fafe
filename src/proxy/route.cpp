#include "tidegate/proxy/route.hpp"

#include <algorithm>
#include <list>

#include "tidegate/filters/caller_evidence.hpp"
#include "tidegate/script/environment.hpp"
#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::proxy {

using http::Reason;

namespace {

/// Leaves the first of the client's offers that is allowed, or else makes it a plain request.
void choose_upgrade(http::Request& request, std::span<const std::string> allowed) {
  for (std::string_view offers = std::exchange(request.upgrade, {}); !offers.empty();) {
    const std::string_view offer = trim(take_until(offers, ','));
    const auto found =
        std::ranges::find_if(allowed, [&](const std::string& token) { return iequals(token, offer); });
    if (found == allowed.end() || (*found == "websocket" && request.method != "GET")) continue;
    request.upgrade = *found;
    return;
  }
  request.tunnel = nullptr;
}

}  // namespace

bool Route::enter(http::Exchange& exchange) const {
  telemetry::RequestRecord::of(exchange).route = options->name;
  if (exchange.request.tunnel != nullptr) choose_upgrade(exchange.request, options->upgrades);
  if (has_parameters) options->match.capture(exchange.info.path, exchange.params);
  if (services) services->strip(exchange);
  if (options->rewrite && !options->rewrite->apply(options->match, options->name, exchange)) {
    exchange.refuse(
        Reason::bad_request,
        fmt::format("the rewrite would make a dot segment or an invalid path, or replace over {} matches",
                    routing::Replacement::max_matches));
    return false;
  }
  if (keeps_arrival_headers) [[unlikely]]
    filters::note_arrival_headers(exchange);
  return true;
}

const upstream::UpstreamClient* Route::run_action(http::Exchange& exchange) const {
  if (runs_scripts) [[unlikely]] {
    if (const upstream::UpstreamClient* chosen = script_choice(exchange)) return chosen;
  }
  if (destinations.size() == 1) return &destinations.front().upstream_client;
  if (!destinations.empty()) {
    const auto* settled = exchange.find_state<SplitChoice>(this);
    const SplitChoice choice =
        settled != nullptr ? *settled : choose_in_split(destinations, options->split, exchange);
    if (choice.failed_over) stats->failovers.add();
    return &choice.destination->upstream_client;
  }
  if (services) return services->choose(exchange);
  if (options->respond) options->respond->reply(exchange);
  if (options->redirect) options->redirect->reply(options->match, exchange);
  return nullptr;
}

const Destination& Route::settle_split(http::Exchange& exchange) const {
  auto& choice = exchange.state_of<SplitChoice>(this);
  if (choice.destination == nullptr) choice = choose_in_split(destinations, options->split, exchange);
  return *choice.destination;
}

void Route::copy_choices(const http::Exchange& original, http::Exchange& copy) const {
  telemetry::RequestRecord::of(copy).route = options->name;
  if (const auto* split = original.find_state<SplitChoice>(this)) copy.state_of<SplitChoice>(this) = *split;
  if (const auto* choice = original.attached<script::UpstreamChoice>())
    copy.attach<script::UpstreamChoice>().upstream = choice->upstream;
}

const upstream::UpstreamClient* Route::script_choice(http::Exchange& exchange) const {
  const script::NamedUpstream* chosen = exchange.attach<script::UpstreamChoice>().upstream;
  if (chosen == nullptr) return nullptr;
  // An earlier call of the same exchange may still be using its own.
  return &exchange.state_of<std::list<upstream::UpstreamClient>>(this).emplace_back(
      upstream::UpstreamClient{chosen->upstream, chosen->options->policy(options->overrides), guards});
}

void Route::shape_refusal(http::Exchange& exchange) const {
  const auto found = std::ranges::find_if(errors, [&](const auto& reply) { return reply->fits(exchange); });
  if (found != errors.end()) (*found)->apply(options ? std::string_view(options->name) : "", exchange);
}

bool Route::needs_credential() const {
  return std::ranges::any_of(layers, [](const Layer& layer) { return layer.filter->authenticates(); });
}

std::span<const Layer> Route::outermost_layers() const {
  return {layers.begin(),
          std::ranges::find_if(layers, [](const Layer& layer) { return !layer.filter->is_outermost(); })};
}

const filters::Filter* Route::preflight_filter() const {
  for (const Layer& layer : outermost_layers()) {
    if (layer.filter->answers_preflights()) return layer.filter.get();
  }
  return nullptr;
}

}  // namespace tidegate::proxy
