#pragma once

#include <list>
#include <memory>
#include <vector>

#include "replay_buffer.hpp"

namespace tidegate::upstream {

class UpstreamRequest;

/// What an exchange's calls to upstreams share. A fallback, or a filter that calls the rest of its route
/// again, makes more than one.
class ExchangeCalls final : public http::Exchange::Attachment {
 public:
  ExchangeCalls();
  ~ExchangeCalls() override;

  /// One that is not in use. An earlier one is, while someone holds its response's body.
  UpstreamRequest& next_request();
  /// Null if the request has no body.
  ReplayBuffer* buffer_for(http::Exchange& exchange, std::uint64_t max_copy);
  bool can_resend() const {
    return (!delivered || repeatable) && (buffers_.empty() || buffers_.front().can_rewind());
  }

  void reset() override;
  void abandon() override;
  std::size_t held_bytes(net::SocketBuffers sockets) const override;

  /// From grpc-timeout.
  std::optional<Time> client_deadline;
  /// Whether an endpoint may have acted on the request.
  bool delivered = false;
  bool repeatable = false;

 private:
  /// Newest first, since each may read from the one before.
  std::list<ReplayBuffer> buffers_;
  std::vector<std::unique_ptr<UpstreamRequest>> requests_;
};

}  // namespace tidegate::upstream
