#pragma once

#include "tidegate/config/scalars.hpp"
#include "tidegate/net/peer_certificate.hpp"

namespace tidegate::net {

/// The certificate revocation lists of one file.
class RevocationLists {
 public:
  /// Takes any number of them in PEM, or one in DER. Throws config::Invalid.
  explicit RevocationLists(const config::File& file);

  /// Makes the context refuse what the lists revoke, and a certificate whose issuer has no list in force.
  void enforce_in(SSL_CTX& context) const;
  /// For a connection whose handshake was made under other lists.
  bool revoke(const PeerCertificate& certificate) const { return serials_.contains(certificate.serial); }
  /// When the first of them goes out of date, in Unix seconds.
  std::int64_t expires_at() const { return expires_at_; }

 private:
  void add(X509_CRL* list);

  std::vector<std::shared_ptr<X509_CRL>> lists_;
  TextSet serials_;
  std::int64_t expires_at_ = INT64_MAX;
};

}  // namespace tidegate::net
