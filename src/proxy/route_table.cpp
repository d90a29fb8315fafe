#include "tidegate/proxy/route_table.hpp"

#include "tidegate/http/target.hpp"

namespace tidegate::proxy {

using http::Reason;

namespace {

/// For a preflight that no route takes for certain. Its request may reach any of several, so the strictest
/// answers.
std::optional<std::size_t> route_for_preflight(const RouteTable& table,
                                               const routing::Router::Address& address,
                                               const http::Request& preflight) {
  std::optional<std::size_t> first;
  for (const std::size_t index : table.router->candidates(address)) {
    if (!table.router->may_follow(index, address, preflight)) continue;
    const filters::Filter* filter = table.routes[index]->preflight_filter();
    if (filter == nullptr) return std::nullopt;
    if (!filter->allows_preflight(preflight)) return index;
    if (!first) first = index;
  }
  return first;
}

/// What kept the request from the best route that has its host and path, or empty text.
std::string nearest_miss(const RouteTable& table, const routing::Router::Address& address,
                         const http::Request& request) {
  const std::vector<std::size_t> candidates = table.router->candidates(address);
  if (candidates.empty()) return {};
  const auto is_of_method = [&](std::size_t index) {
    return table.router->first_unmet(index, address, request)->kind == "method";
  };
  // A route that takes the method says more about a miss than one that does not.
  const auto other = std::ranges::find_if_not(candidates, is_of_method);
  const std::size_t index = other != candidates.end() ? *other : candidates.front();
  const RouteOptions& route = *table.routes[index]->options;
  const routing::Match::Unmet unmet = table.router->first_unmet(index, address, request).value();
  if (other != candidates.end())
    return fmt::format("route {} matches but for the {} {}", route.name, unmet.kind, unmet.name);
  return fmt::format("route {} matches but for the method: it takes {}", route.name,
                     fmt::join(route.match.methods, ", "));
}

}  // namespace

std::optional<routing::Router::Address> RouteTable::address_of(http::Exchange& exchange) {
  http::Request& request = exchange.request;
  Arena& arena = request.headers.text;
  const auto refuse = [&](std::string_view why) {
    exchange.refuse(Reason::bad_request, why);
    return std::nullopt;
  };
  exchange.info.host = request.host;
  exchange.info.target = request.target;
  if (!http::is_authority(request.host)) return refuse("the host is malformed");
  if (request.method == "CONNECT") return refuse("CONNECT is not served");
  if (request.target == "*" && request.method == "OPTIONS") {
    exchange.reply(200);
    return std::nullopt;
  }
  const std::string_view sent = request.path();
  const std::optional<http::Path> path = http::normalize_path(sent, arena);
  if (!path) return refuse("the path is malformed, or hides a dot segment");
  if (path->forwarded.size() != sent.size())
    request.target = arena.join({path->forwarded, request.target.substr(sent.size())});
  exchange.info.path = path->matched;
  return routing::Router::Address{exchange.info.listener, http::host_name(request.host, arena), path->matched,
                                  exchange.info.client};
}

routing::Router::Address RouteTable::recorded_address(const http::Exchange& exchange) {
  const http::RequestInfo& info = exchange.info;
  return {info.listener, http::host_name(info.host, exchange.request.headers.text), info.path, info.client};
}

std::optional<std::size_t> RouteTable::find_route(http::Exchange& exchange) const {
  const auto address = address_of(exchange);
  if (!address) return std::nullopt;
  std::optional<std::size_t> found = router->find(*address, exchange.request);
  if (!found && routing::is_preflight(exchange.request))
    found = route_for_preflight(*this, *address, exchange.request);
  if (!found) exchange.refuse(Reason::no_route, nearest_miss(*this, *address, exchange.request));
  return found;
}

std::span<const Layer> RouteTable::layers_for_early_reply(http::Exchange& exchange,
                                                          const Route& route) const {
  if (!exchange.failure) return {};
  if (routing::is_preflight(exchange.request)) {
    const filters::Filter* filter = route.preflight_filter();
    if (filter == nullptr || exchange.failure.reason != Reason::no_route) return {};
    // Only a preflight that passes lets the page see the 404. A browser keeps the answer for the whole URL,
    // so it must hold for every route there.
    for (const std::size_t index : router->candidates(recorded_address(exchange))) {
      if (routes[index]->preflight_filter() != filter) return {};
    }
    exchange.failure = {};
  }
  return route.outermost_layers();
}

}  // namespace tidegate::proxy
