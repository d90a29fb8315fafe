#include "tidegate/proxy/front.hpp"

#include "tidegate/proxy/forwarding.hpp"

namespace tidegate::proxy {

using filters::Verdict;
using http::Field;

namespace {

struct Visit final : http::Exchange::Attachment {
  void reset() override { hold.reset(); }

  boost::intrusive_ptr<Desk::Hold> hold;
  /// As it came, whatever a filter does to it.
  std::string_view user_agent;
  int status = 0;
};

void stamp_response(http::Exchange& exchange) {
  http::Headers& headers = exchange.response.headers;
  if (!headers.has(Field::date)) headers.add(Field::date, "Date", exchange.keep(http_date()));
  headers.remove_any(http::set_of(Field::x_request_id));
  headers.add(Field::x_request_id, "X-Request-Id", exchange.request_id());
  // A gRPC client is refused with a 200, which would hide the refusal in the log and the metrics.
  const bool masked = exchange.failure && exchange.response.status == 200;
  exchange.attach<Visit>().status =
      masked ? http::info(exchange.failure.reason).status : exchange.response.status;
}

}  // namespace

void Desk::replace(std::shared_ptr<const RouteTable> table) {
  table_ = std::move(table);
  for (const std::string& name : table_->secret_parameters) access_log.mask(name);
  holds_.assign(table_->routes.size(), nullptr);
}

const boost::intrusive_ptr<Desk::Hold>& Desk::hold(std::size_t route) {
  if (!holds_[route]) {
    holds_[route].reset(new Hold);
    holds_[route]->route = table_->routes[route];
  }
  return holds_[route];
}

Task<> Front::handle(http::Exchange& exchange) {
  const Route* route = admit(exchange);
  if (route == nullptr) {
    const auto& hold = exchange.attach<Visit>().hold;
    desk_.table().apply_cors(exchange, hold ? hold->route.get() : nullptr);
    co_return stamp_response(exchange);
  }

  std::size_t reached = 0;
  Verdict verdict = Verdict::pass;
  while (verdict == Verdict::pass && reached < route->chain.size()) {
    const filters::Filter& filter = *route->chain[reached++].filter;
    verdict = filter.on_request(exchange);
    if (verdict == Verdict::wait) verdict = co_await filter.decide_later(exchange);
  }
  for (std::size_t later = reached; later < route->chain.size(); ++later)
    route->chain[later].filter->on_skipped(exchange);
  const upstream::Caller* caller = verdict == Verdict::pass ? route->act(exchange) : nullptr;
  if (caller != nullptr && spend_hop(exchange)) {
    co_await caller->call(exchange);
    if (route->options->fallback) co_await route->fall_back(exchange, *caller);
  }
  stamp_response(exchange);
  while (reached > 0) route->chain[--reached].filter->on_response(exchange);
}

const Route* Front::admit(http::Exchange& exchange) {
  const RouteTable& table = desk_.table();
  auto& visit = exchange.attach<Visit>();
  visit.status = 0;
  visit.user_agent = table.logs_access ? exchange.request.headers.get(Field::user_agent) : "";
  exchange.facts.listener = exchange.keep(listener);
  identify_client(exchange, table.trusted_proxies);
  if (refusal_) exchange.refuse(refusal_.reason, refusal_.detail);
  if (exchange.response.status != 0) {
    exchange.facts.host = exchange.request.host;
    exchange.facts.target = exchange.request.target;
    return nullptr;
  }
  const std::optional<std::size_t> found = table.find_route(exchange);
  if (!found) return nullptr;
  visit.hold = desk_.hold(*found);
  return visit.hold->route->enter(exchange) ? visit.hold->route.get() : nullptr;
}

void Front::finished(http::Exchange& exchange) {
  const RouteTable& table = desk_.table();
  const auto& visit = exchange.attach<Visit>();
  telemetry::RouteStats& stats = visit.hold ? *visit.hold->route->stats : *table.unrouted;
  // A handler that threw has left a refusal, and no status.
  const int status = visit.status != 0 ? visit.status : http::info(exchange.failure.reason).status;
  stats.statuses.add(status);
  stats.duration.observe(net::now() - exchange.facts.arrived);
  if (table.keeps_percentiles) stats.fine_duration.observe(net::now() - exchange.facts.arrived);
  if (exchange.failure) stats.errors.add(exchange.failure.reason);
  if (table.logs_access) desk_.access_log.add(exchange, status, visit.user_agent);
}

}  // namespace tidegate::proxy
