#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <openssl/types.h>

#include "tidegate/config/fields.hpp"
#include "tidegate/net/revocation_lists.hpp"
struct ssl_session_st;

namespace tidegate::net {

struct SslFree {
  void operator()(SSL* ssl) const;
};

class TlsClient;

/// One connection's OpenSSL state, with what its callbacks use.
struct TlsHandle {
  std::shared_ptr<const void> context;
  std::unique_ptr<SSL, SslFree> ssl;
  /// Set if the connection offers this client's stored session.
  TlsClient* resuming = nullptr;
};

/// What a TLS listener presents and demands.
class TlsServer;
class NamedCertificates;
class IssuedCertificates;

struct TlsServerOptions {
  enum class ClientAuth { required, optional };

  struct Certificate {
    void describe(config::Fields& fields);
    /// Makes the context from the files. Throws config::Invalid.
    void prepare();

    config::File cert;
    config::File key;
    std::shared_ptr<SSL_CTX> context;
    std::int64_t expires_at = 0;
    std::vector<std::string> host_names = {};
  };

  void describe(config::Fields& fields);

  /// With one certificate, and nothing asked of clients. Throws config::Invalid.
  static TlsServerOptions presenting(config::File cert, config::File key);

  /// Starts the server's side of a connection.
  TlsHandle accept() const;
  bool demands_certificate() const { return client_ca && client_auth == ClientAuth::required; }

  std::vector<Certificate> certificates;
  /// The names whose certificates an ACME authority issues.
  std::vector<std::string> acme;
  config::Place acme_place;
  std::optional<config::File> client_ca;
  ClientAuth client_auth = ClientAuth::required;
  std::optional<config::File> crl;
  /// Null without `crl`.
  std::shared_ptr<const RevocationLists> revocations;
  std::shared_ptr<const TlsServer> server;
  /// Null unless a cluster adds some.
  std::shared_ptr<const NamedCertificates> named;
  /// Null unless the config has `acme`.
  std::shared_ptr<const IssuedCertificates> issued;
};

/// Certificates for the names that their owners chose, whichever they hold. One may serve many listeners.
class NamedCertificates {
 public:
  using Contexts = std::vector<std::shared_ptr<SSL_CTX>>;

  /// A wildcard stands for any number of labels. A name keeps the first certificate of each kind of key.
  void add(const std::string& name, const TlsServerOptions::Certificate& certificate);
  /// Null if none fits.
  const Contexts* find(std::string_view name) const;

  /// Whether the names in the listener's own certificates come first.
  bool yields = false;
  /// When each expires, by its source, in Unix seconds.
  std::map<std::string, std::int64_t> expiries;

 private:
  TextMap<Contexts> by_name_;
};

struct TlsClientOptions {
  void describe(config::Fields& fields);

  /// Makes the context from the other members. Throws config::Invalid.
  void prepare();
  /// Differs whenever connections made under other options must not be reused.
  std::uint64_t fingerprint() const;

  std::optional<config::File> ca;
  std::string server_name;
  std::optional<config::File> cert;
  std::optional<config::File> key;
  bool verify = true;
  /// Null stands for the defaults.
  std::shared_ptr<SSL_CTX> context;
  std::int64_t expires_at = 0;
};

/// Starts connections to one server, and resumes its last session. For any thread.
class TlsClient : public std::enable_shared_from_this<TlsClient> {
 public:
  /// The certificate must be for `host` or one of `other_names`, unless the options give a name.
  TlsClient(const TlsClientOptions& options, const std::string& host,
            std::vector<std::string> other_names = {});

  /// `protocol` is offered through ALPN, unless it is empty.
  TlsHandle connect(std::string_view protocol);

  void remember(const SSL& ssl, ssl_session_st* session);

  /// Makes the next handshake a full one.
  void forget_session();

 private:
  static int verify_other_names(int passed, X509_STORE_CTX* check);

  std::shared_ptr<SSL_CTX> context_;
  std::string name_;
  std::vector<std::string> other_names_;
  std::mutex mutex_;
  std::shared_ptr<ssl_session_st> session_;
  /// When the first certificate behind the session expires, in Unix seconds.
  std::int64_t session_expires_at_ = INT64_MAX;
};

}  // namespace tidegate::net
