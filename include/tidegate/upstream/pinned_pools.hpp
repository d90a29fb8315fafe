#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "tidegate/upstream/upstream.hpp"

namespace tidegate::upstream {

/// The upstream connections that belong to one client connection, and close with it. NTLM and Negotiate
/// authenticate a connection and not a request, so whoever used it next would be taken for that user.
class PinnedPools {
 public:
  /// Null until the client's connection has sent such a credential.
  static PinnedPools* of(const http::Exchange& exchange) {
    std::shared_ptr<void>* slot = exchange.info.pinned_pools;
    if (slot == nullptr) return nullptr;
    if (!*slot && exchange.request.headers.has(http::Field::authorization) &&
        has_connection_auth(exchange.request))
      *slot = std::make_shared<PinnedPools>();
    return static_cast<PinnedPools*>(slot->get());
  }

  bool has(const Upstream& upstream) const { return pins_.contains(&upstream); }

  /// The position in `endpoints.entries` of the endpoint that the client authenticated to, unless that is out
  /// of service.
  std::optional<std::size_t> position_in(const Upstream& upstream, const EndpointSet& endpoints) const;

  /// Null if the request may use the pools that all clients share.
  http::Pool* pool(const Upstream& upstream, const EndpointSet& endpoints, std::size_t position,
                   const http::Request& request);

 private:
  struct Pin {
    std::shared_ptr<Endpoint> endpoint;
    std::weak_ptr<const EndpointConnector> connector;
    /// The usual pool, and the one for upgrades.
    std::array<std::unique_ptr<http::Pool>, 2> pools;
  };

  static bool has_connection_auth(const http::Request& request);

  std::map<const Upstream*, Pin> pins_;
};

}  // namespace tidegate::upstream
