#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <openssl/types.h>

namespace tidegate::net {

/// What the gateway keeps of a certificate that a client's handshake has proved.
struct PeerCertificate {
  /// Text that is a URI stays as it is. Any other name is in lower case.
  static std::string normal_name(std::string_view name);
  static PeerCertificate of(const X509& certificate);

  /// Its URIs, then its DNS names, then its CN.
  std::vector<std::string> names;
  /// Its issuer and serial number, by which a revocation list names it.
  std::string serial;
};

/// The DNS names among a certificate's alternative names, or else its CN, in lower case.
std::vector<std::string> host_names_of(const X509& certificate);

/// As PeerCertificate::serial.
std::string issuer_and_serial(const X509_NAME* issuer, const ASN1_INTEGER* serial);

}  // namespace tidegate::net
