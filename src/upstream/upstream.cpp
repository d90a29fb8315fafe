#include "tidegate/upstream/upstream.hpp"

#include "tidegate/base/log.hpp"
#include "upstream_request.hpp"

namespace tidegate::upstream {

Upstream::Upstream(std::string upstream_name)
    : name(std::move(upstream_name)),
      health(name),
      breaker(breaker_logger("upstream " + name)),
      retry_budget(Clock::now()) {}

std::shared_ptr<const EndpointSet> Upstream::endpoints() const {
  const std::lock_guard lock(mutex_);
  return endpoints_;
}

void Upstream::publish(std::shared_ptr<const EndpointSet> endpoints) {
  std::vector<Health::ListedEndpoint> listings;
  listings.reserve(endpoints->entries.size());
  for (const EndpointSet::Entry& entry : endpoints->entries)
    listings.push_back({entry.endpoint, entry.instance->weight, entry.group, entry.instance->condition});
  const std::lock_guard publishing(publishing_);
  health.configure(std::move(listings), endpoints->weights, *endpoints->settings->options, net::now());
  const std::lock_guard lock(mutex_);
  endpoints_.swap(endpoints);
  ++version_;
  published_.notify();
}

Task<> UpstreamClient::call(http::Exchange& exchange) const {
  return exchange.attach<ExchangeCalls>().next_request().send(exchange, *this);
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
