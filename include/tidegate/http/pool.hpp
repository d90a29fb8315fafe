#pragma once

#include <memory>
#include <string>

#include "tidegate/http/exchange.hpp"
#include "tidegate/net/address.hpp"
#include "tidegate/net/stream.hpp"

namespace tidegate::net {

class TlsClient;
}  // namespace tidegate::net

namespace tidegate::http {

/// One request on its way to one endpoint. When the head arrives, it fills the response that it was given,
/// wakes the exchange, and from then on is the response's body. It must not outlive the exchange.
class Call : public Body {
 public:
  /// What a failure means for sending the request again.
  enum class Delivery {
    /// No byte left the gateway.
    unsent,
    /// The endpoint said that it did not act on it.
    refused,
    /// A pooled connection ended before any of the reply.
    stale,
    sent,
  };

  bool pending() const { return !answered_ && !failure_; }
  bool answered() const { return answered_; }
  bool has_body() const { return has_body_; }
  Delivery delivery() const { return delivery_; }
  Failure failure() const override { return failure_; }
  /// When its connection opened: `never` until it does, and the clock's zero if it was open already.
  Time connected_at() const { return connected_at_; }
  /// An estimate of the memory that ending it would free.
  virtual std::size_t held_bytes(net::SocketBuffers sockets) const = 0;

 protected:
  Failure failure_;
  Time connected_at_;
  Delivery delivery_ = Delivery::unsent;
  bool answered_ = false;
  bool has_body_ = false;
};

using CallPtr = std::unique_ptr<Call, ReleaseBody>;

struct Destination {
  /// Starts a connection that offers `protocol` if it is TLS.
  std::unique_ptr<net::Stream> connect(net::Job& owner, std::string_view protocol) const;

  net::SocketAddress address;
  /// Null for plain text.
  std::shared_ptr<net::TlsClient> tls;
  /// The Host of a request that has none.
  std::string authority;
  net::ReservedFds reserve = net::ReservedFds::may_not_use;
};

/// Advances a connection that is being made. Returns whether it is open, and sets `failure` if it never will
/// be.
bool finish_connecting(net::Stream& stream, const net::Timer& deadline, Failure& failure);

struct PoolSettings {
  std::size_t max_idle = 256;
  Duration idle_timeout = 4s;
  std::uint64_t max_header_size = 64 * 1024;
};

struct SendOptions {
  /// Where the head goes. It outlives the call.
  Response* response = nullptr;
  /// Replaces the request's own body, and outlives the call. Null if there is none.
  Body* body = nullptr;
  Duration connect_timeout = 2s;
  /// Rules out the pooled connections.
  bool fresh = false;
};

/// One worker's connections to one endpoint. Calls that are under way outlive it.
class Pool {
 public:
  virtual ~Pool() = default;
  virtual CallPtr send(Exchange& exchange, const SendOptions& options) = 0;

  PoolSettings settings;
};

}  // namespace tidegate::http
