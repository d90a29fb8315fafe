#include "tidegate/proxy/proxy_handler.hpp"

#include "tidegate/proxy/forwarding.hpp"

namespace tidegate::proxy {

using filters::Verdict;
using http::Field;

namespace {

struct ActiveRequest final : http::Exchange::Attachment {
  void reset() override { route_ref.reset(); }

  boost::intrusive_ptr<WorkerState::RouteRef> route_ref;

  int status = 0;
};

void stamp_response(http::Exchange& exchange) {
  http::Headers& headers = exchange.response.headers;
  if (!headers.has(Field::date)) headers.add_borrowed(Field::date, "Date", exchange.keep(http_date()));
  headers.remove_any(http::set_of(Field::x_request_id));
  headers.add_borrowed(Field::x_request_id, "X-Request-Id", exchange.request_id());
  // A gRPC client is refused with a 200, which would hide the refusal in the log and the metrics.
  const bool masked = exchange.failure && exchange.response.status == 200;
  exchange.attach<ActiveRequest>().status =
      masked ? http::info(exchange.failure.reason).status : exchange.response.status;
}

}  // namespace

void WorkerState::replace(std::shared_ptr<const RouteTable> table) {
  table_ = std::move(table);
  observers_.clear();
  for (const auto& observer : all_observers_) {
    if (observer->configure(table_->observed)) observers_.push_back(observer.get());
  }
  route_refs_.assign(table_->routes.size(), nullptr);
}

const boost::intrusive_ptr<WorkerState::RouteRef>& WorkerState::route_ref(std::size_t route) {
  if (!route_refs_[route]) {
    route_refs_[route].reset(new RouteRef);
    route_refs_[route]->route = table_->routes[route];
  }
  return route_refs_[route];
}

Task<> ProxyHandler::handle(http::Exchange& exchange) {
  const Route* route = admit(exchange);
  if (route == nullptr) {
    const auto& route_ref = exchange.attach<ActiveRequest>().route_ref;
    worker_state_.table().apply_cors(exchange, route_ref ? route_ref->route.get() : nullptr);
    co_return stamp_response(exchange);
  }

  std::size_t reached = 0;
  Verdict verdict = Verdict::pass;
  while (verdict == Verdict::pass && reached < route->chain.size()) {
    const filters::Filter& filter = *route->chain[reached++].filter;
    verdict = filter.on_request(exchange);
    if (verdict == Verdict::wait) verdict = co_await filter.on_request_async(exchange);
  }
  for (std::size_t later = reached; later < route->chain.size(); ++later)
    route->chain[later].filter->on_skipped(exchange);
  const upstream::Caller* caller = verdict == Verdict::pass ? route->act(exchange) : nullptr;
  if (caller != nullptr && apply_max_forwards(exchange)) {
    co_await caller->call(exchange);
    if (route->options->fallback) co_await route->fall_back(exchange, *caller);
  }
  stamp_response(exchange);
  while (reached > 0) route->chain[--reached].filter->on_response(exchange);
}

const Route* ProxyHandler::admit(http::Exchange& exchange) {
  const RouteTable& table = worker_state_.table();
  auto& active = exchange.attach<ActiveRequest>();
  active.status = 0;
  for (telemetry::Observer* observer : worker_state_.observers()) observer->on_arrival(exchange);
  exchange.info.listener = exchange.keep(listener);
  identify_client(exchange, table.trusted_proxies);
  if (refusal_) exchange.refuse(refusal_.reason, refusal_.detail);
  if (exchange.response.status != 0) {
    exchange.info.host = exchange.request.host;
    exchange.info.target = exchange.request.target;
    return nullptr;
  }
  const std::optional<std::size_t> found = table.find_route(exchange);
  if (!found) return nullptr;
  active.route_ref = worker_state_.route_ref(*found);
  return active.route_ref->route->enter(exchange) ? active.route_ref->route.get() : nullptr;
}

void ProxyHandler::finished(http::Exchange& exchange) {
  const RouteTable& table = worker_state_.table();
  const auto& active = exchange.attach<ActiveRequest>();
  telemetry::RouteStats& stats = active.route_ref ? *active.route_ref->route->stats : *table.unrouted;
  // A handler that threw has left a refusal, and no status.
  const int status = active.status != 0 ? active.status : http::info(exchange.failure.reason).status;
  const telemetry::RequestRecord& record = telemetry::RequestRecord::of(exchange);
  const resilience::Outcome outcome{record.verdict, status, exchange.failure};
  const telemetry::FinishedRequest request{exchange, record, outcome, stats,
                                           net::now() - exchange.info.arrived};
  for (telemetry::Observer* observer : worker_state_.observers()) observer->on_finished(request);
}

}  // namespace tidegate::proxy
