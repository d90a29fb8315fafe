#include "tidegate/proxy/proxy_handler.hpp"

#include "pipeline.hpp"
#include "tidegate/base/exception.hpp"
#include "tidegate/base/log.hpp"
#include "tidegate/proxy/forwarding.hpp"

namespace tidegate::proxy {

namespace {

void log_if_throws(const auto& observe) {
  try {
    observe();
  } catch (...) {
    static log::Throttle throttle;
    if (throttle.allows(net::now())) log::error("{}", describe_current_exception("an observer"));
  }
}

}  // namespace

Task<> ProxyHandler::handle(http::Exchange& exchange) {
  for (telemetry::Observer* observer : worker_.observers())
    log_if_throws([&] { observer->on_arrival(exchange); });
  exchange.info.listener = exchange.keep(listener);
  identify_client(exchange, worker_.table().trusted_proxies);
  if (worker_.table().issued_certificates && answer_challenge(exchange)) [[unlikely]]
    return exchange.attach<Pipeline>().pass_early_reply(exchange, worker_.route_ref(std::nullopt), {});
  const std::optional<std::size_t> position = find_route(exchange);
  const auto& ref = worker_.route_ref(position);
  auto& pipeline = exchange.attach<Pipeline>();
  if (position && ref->route->enter(exchange)) return pipeline.serve(exchange, ref);
  return pipeline.pass_early_reply(exchange, ref,
                                   worker_.table().layers_for_early_reply(exchange, *ref->route));
}

bool ProxyHandler::answer_challenge(http::Exchange& exchange) const {
  constexpr std::string_view prefix = "/.well-known/acme-challenge/";
  const http::Request& request = exchange.request;
  if (!request.target.starts_with(prefix) || exchange.response.status != 0) return false;
  const std::optional<std::string> answer =
      worker_.table().issued_certificates->key_authorization(request.path().substr(prefix.size()));
  if (!answer) return false;
  exchange.info.host = request.host;
  exchange.info.target = request.target;
  exchange.reply(200, *answer, "application/octet-stream");
  return true;
}

std::optional<std::size_t> ProxyHandler::find_route(http::Exchange& exchange) const {
  if (refusal_) exchange.refuse(refusal_.reason, refusal_.detail);
  if (exchange.response.status == 0) return worker_.table().find_route(exchange);
  exchange.info.host = exchange.request.host;
  exchange.info.target = exchange.request.target;
  return std::nullopt;
}

void ProxyHandler::finished(http::Exchange& exchange) {
  const auto& pipeline = exchange.attach<Pipeline>();
  const Route& route = pipeline.route() != nullptr ? *pipeline.route() : *worker_.table().unrouted;
  const telemetry::RequestRecord& record = telemetry::RequestRecord::of(exchange);
  // A pipeline that was abandoned has left a refusal, and no status.
  const int status = pipeline.status() != 0 ? pipeline.status() : http::info(exchange.failure.reason).status;
  const resilience::Outcome outcome{record.outcome_kind, status, exchange.failure};
  const telemetry::FinishedRequest request{exchange,
                                           record,
                                           outcome,
                                           *route.stats,
                                           route.options ? &route.options->match : nullptr,
                                           net::now() - exchange.info.arrived,
                                           route.is_quiet};
  for (telemetry::Observer* observer : worker_.observers())
    log_if_throws([&] { observer->on_finished(request); });
}

}  // namespace tidegate::proxy
