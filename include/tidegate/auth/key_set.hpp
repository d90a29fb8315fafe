#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <openssl/types.h>

namespace tidegate::auth {

/// A key that checks the signatures of JWTs.
struct SigningKey {
  /// Whether the algorithm is one that this key is for. The token's `alg` alone is never trusted.
  bool fits(std::string_view wanted) const;
  bool verifies(std::string_view wanted, std::string_view signed_text, std::string_view signature) const;

  std::string id;
  /// Narrows the key's family to one algorithm.
  std::string algorithm;
  /// Null for a shared secret.
  std::shared_ptr<EVP_PKEY> public_key;
  std::string secret;
};

struct KeySet {
  /// These throw config::Invalid. Keys of a JWKS that cannot check signatures are skipped. A fetched set has
  /// no secrets, and may be empty: that is how a provider withdraws its last key.
  static KeySet from_jwks(std::string_view json, bool fetched);
  /// A public key or a certificate.
  static KeySet from_pem(std::string_view pem);

  std::string why_empty() const;

  std::vector<SigningKey> keys;
  /// Why each key of the JWKS that is not among them was left out.
  std::vector<std::string> skipped_keys;
  /// Set if the keys were found by discovery, and are good for this issuer's tokens alone.
  std::string issuer;
};

}  // namespace tidegate::auth
