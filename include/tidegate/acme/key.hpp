#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <openssl/types.h>

namespace tidegate::acme {

/// A P-256 key, of an account or of a certificate. What OpenSSL fails at throws std::runtime_error.
class Key {
 public:
  static Key generate();
  /// Nothing unless the text holds such a key.
  static std::optional<Key> from_pem(std::string_view pem);

  std::string pem() const;
  /// The public key, in the canonical form of RFC 7638.
  std::string jwk() const;
  std::string thumbprint() const;
  /// For ES256: the two numbers side by side, and not DER.
  std::string sign(std::string_view message) const;

  EVP_PKEY* get() const { return key_.get(); }

 private:
  explicit Key(EVP_PKEY* owned);

  std::shared_ptr<EVP_PKEY> key_;
};

}  // namespace tidegate::acme
