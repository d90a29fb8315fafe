#include "tidegate/upstream/upstream.hpp"

#include "tidegate/base/log.hpp"
#include "upstream_request.hpp"

namespace tidegate::upstream {

Upstream::Upstream(std::string upstream_name)
    : name(std::move(upstream_name)),
      health(name),
      breaker(breaker_logger("upstream " + name)),
      retry_budget(Clock::now()) {}

std::shared_ptr<const UpstreamSettings> Upstream::settings() const {
  const std::lock_guard lock(mutex_);
  return settings_;
}

void Upstream::publish(std::shared_ptr<const UpstreamSettings> settings) {
  const std::lock_guard lock(mutex_);
  settings_.swap(settings);
  ++version_;
  published_.notify();
}

Task<> UpstreamClient::call(http::Exchange& exchange) const {
  return exchange.attach<ExchangeCalls>().next_request().send(exchange, *this);
}

bool UpstreamClient::would_admit() const {
  if (own_breaker() == nullptr) return upstream->breaker.would_admit(net::now());
  return !upstream->breaker.is_forced_open() && own_breaker()->would_admit(net::now());
}

bool can_resend(const http::Exchange& exchange) {
  const ExchangeCalls* calls = exchange.attached<ExchangeCalls>();
  return calls == nullptr || calls->can_resend();
}

int effective_status(const http::Response& response) {
  if (response.status != 200 || !response.headers.has(http::Field::grpc_status)) return response.status;
  return http::status_of_grpc(response.headers.get(http::Field::grpc_status));
}

}  // namespace tidegate::upstream
