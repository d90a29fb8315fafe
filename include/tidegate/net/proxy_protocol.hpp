#pragma once

#include <optional>
#include <string_view>

#include "tidegate/net/address.hpp"

namespace tidegate::net {

/// The header of HAProxy's PROXY protocol, version 1 or 2.
struct ProxyHeader {
  enum class State { incomplete, invalid, complete };

  static ProxyHeader parse(std::string_view bytes);

  State state = State::incomplete;
  std::size_t size = 0;
  /// Absent if the proxy speaks for itself, as in a health check.
  std::optional<Ip> client;
  /// Whether the client reached the proxy over TLS.
  bool client_used_tls = false;
};

}  // namespace tidegate::net
