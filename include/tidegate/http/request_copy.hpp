#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "tidegate/http/exchange.hpp"
#include "tidegate/net/peer_certificate.hpp"

namespace tidegate::http {

/// Gives an exchange another's request head and all that is known of its sender, so that it can outlive the
/// original. It holds what the copy refers to.
class RequestCopy {
 public:
  void fill(const Exchange& original, Exchange& copy);

 private:
  Claims claims_;
  std::vector<std::string_view> groups_;
  net::PeerCertificate certificate_;
  /// A connection that the copy signs in on must not go back to the shared pools.
  std::shared_ptr<void> pinned_pools_;
};

}  // namespace tidegate::http
