#pragma once

#include "tidegate/acme/key.hpp"
#include "tidegate/base/time.hpp"

namespace tidegate::acme {

/// An issued certificate, with its key.
struct Certificate {
  /// `source` names the text in an error. Throws config::Invalid unless it is whole, and for that name.
  static Certificate parse(std::string pem, const std::string& name, const std::string& source);

  Micros lifetime() const { return not_after - not_before; }
  /// Whether it is another that is no older, or the same with more of its chain.
  bool may_replace(const Certificate& other) const;

  /// The key, and then the chain.
  std::string pem;
  std::shared_ptr<SSL_CTX> context;
  Micros not_before = 0;
  Micros not_after = 0;
  /// As RFC 9773 names it. Empty if it does not name its issuer's key.
  std::string id;
};

/// In DER.
std::string signing_request(const Key& key, const std::string& name);

/// What answers TLS-ALPN-01 (RFC 8737).
std::shared_ptr<SSL_CTX> challenge_certificate(const std::string& name, std::string_view key_authorization);

}  // namespace tidegate::acme
