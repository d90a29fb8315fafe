#include "exchange_calls.hpp"

#include "upstream_request.hpp"

namespace tidegate::upstream {

ExchangeCalls::ExchangeCalls() = default;
ExchangeCalls::~ExchangeCalls() = default;

UpstreamRequest& ExchangeCalls::next_request() {
  for (const auto& request : requests_) {
    if (!request->is_in_use()) return *request;
  }
  return *requests_.emplace_back(std::make_unique<UpstreamRequest>(*this));
}

ReplayBuffer* ExchangeCalls::buffer_for(http::Exchange& exchange, std::uint64_t max_copy) {
  if (!exchange.request.body) return nullptr;
  if (buffers_.empty() || !buffers_.front().is_in(exchange.request))
    buffers_.emplace_front(exchange, max_copy);
  return &buffers_.front();
}

void ExchangeCalls::abandon() {
  for (const auto& request : requests_) request->reset();
}

std::size_t ExchangeCalls::held_bytes(net::SocketBuffers sockets) const {
  std::size_t bytes = 0;
  for (const ReplayBuffer& buffer : buffers_) bytes += buffer.copied_bytes();
  for (const auto& request : requests_) {
    if (request->attempt().is_active()) bytes += request->attempt().call().held_bytes(sockets);
  }
  return bytes;
}

void ExchangeCalls::reset() {
  abandon();
  while (!buffers_.empty()) buffers_.pop_front();
  client_deadline.reset();
  delivered = false;
}

}  // namespace tidegate::upstream
