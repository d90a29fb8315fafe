#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/certificates.hpp"

struct ssl_ctx_st;
struct ssl_session_st;

namespace tidegate::test {

using TlsContext = std::shared_ptr<ssl_ctx_st>;
using TlsSession = std::shared_ptr<ssl_session_st>;

struct ClientTls {
  /// The server's chain must lead here. Its name is not checked: tests compare `TlsInfo::peer_name`.
  std::string ca = authority().ca();
  /// Sent as SNI unless empty.
  std::string server_name = "localhost";
  Identity identity{};
  std::vector<std::string> alpn{};
  /// The one version to offer, such as 0x0303 for TLS 1.2. Zero offers all.
  int version = 0;
  TlsSession resume{};
  /// The signatures that it can check, as OpenSSL lists them. Empty stands for all.
  std::string signatures{};
};

/// A server with these settings offers h2 and http/1.1.
struct ServerTls {
  Identity identity = local_identity();
  /// If set, clients need a certificate from this authority.
  std::string client_ca{};
};

/// What a handshake settled. All is empty on a plain connection.
struct TlsInfo {
  std::string version{};
  std::string alpn{};
  std::string server_name{};
  /// The common name in the peer's certificate.
  std::string peer_name{};
  bool resumed = false;
};

TlsContext make_context(const ClientTls& options);
TlsContext make_context(const ServerTls& options);

}  // namespace tidegate::test
