#include "tidegate/proxy/route.hpp"

#include <algorithm>

#include "tidegate/base/random.hpp"
#include "tidegate/telemetry/request_record.hpp"
#include "tidegate/upstream/pinned_pools.hpp"

namespace tidegate::proxy {

using http::Reason;

bool Route::enter(http::Exchange& exchange) const {
  telemetry::RequestRecord::of(exchange).route = options->name;
  if (has_parameters) options->match.capture(exchange.info.path, exchange.params);
  if (!options->rewrite || options->rewrite->apply(options->match, exchange)) return true;
  exchange.refuse(Reason::bad_request, "a path parameter would make a dot segment");
  return false;
}

const upstream::UpstreamClient* Route::run_action(http::Exchange& exchange) const {
  if (destinations.size() == 1) return &destinations.front().upstream_client;
  if (!destinations.empty()) {
    // An NTLM or Negotiate handshake takes several requests, which must all reach one side of the split.
    if (const upstream::PinnedPools* pinned = upstream::PinnedPools::of(exchange)) {
      std::uint64_t weight_before = 0;
      for (const auto& [upstream_client, weight_so_far] : destinations) {
        if (std::exchange(weight_before, weight_so_far) < weight_so_far &&
            pinned->has(*upstream_client.upstream))
          return &upstream_client;
      }
    }
    const std::uint64_t drawn = thread_random().below(destinations.back().weight_so_far);
    return &std::ranges::upper_bound(destinations, drawn, {}, &Destination::weight_so_far)->upstream_client;
  }
  if (options->respond) options->respond->reply(exchange);
  if (options->redirect) options->redirect->reply(options->match, exchange);
  return nullptr;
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
