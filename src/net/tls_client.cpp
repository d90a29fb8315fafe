#include <openssl/x509v3.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/base/time.hpp"
#include "tidegate/net/address.hpp"
#include "tidegate/net/tls_context.hpp"
#include "tls_setup.hpp"

namespace tidegate::net {

namespace {

/// Where a connection keeps its TlsClient. Asio takes the usual place, the app data, for itself.
int client_index() {
  static const int index = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return index;
}

X509_STORE* system_authorities() {
  // Loading them takes tens of milliseconds, so all contexts share one store.
  static const Owned<X509_STORE, X509_STORE_free> store = [] {
    Owned<X509_STORE, X509_STORE_free> loaded(X509_STORE_new());
    X509_STORE_set_default_paths(loaded.get());
    return loaded;
  }();
  return store.get();
}

std::shared_ptr<SSL_CTX> client_context(const TlsClientOptions& options) {
  auto context = new_tls_context(TLS_client_method());
  if (options.ca) {
    trust(*context, *options.ca);
  } else if (options.verify) {
    SSL_CTX_set1_cert_store(context.get(), system_authorities());
  }
  SSL_CTX_set_verify(context.get(), options.verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(context.get(), [](SSL* ssl, SSL_SESSION* session) {
    static_cast<TlsClient*>(SSL_get_ex_data(ssl, client_index()))->remember(*ssl, session);
    return 0;
  });
  return context;
}

std::shared_ptr<SSL_CTX> default_context() {
  static const auto context = client_context({});
  return context;
}

}  // namespace

void TlsClientOptions::describe(config::Fields& fields) {
  const config::Optional file{config::FileFormat{}};
  fields.add("ca", ca, file, "A PEM file of the authorities to trust, in place of the system's.");
  fields.add("server_name", server_name, config::Text{},
             "The name to ask for and verify, in place of the address's host.");
  fields.add("cert", cert, file, "A PEM client certificate.");
  fields.add("key", key, file, "The client certificate's private key.");
  fields.add("verify", verify, config::Boolean{}, "Whether the server's certificate is checked.");
  if (!fields.checking()) return;
  if (cert.has_value() != key.has_value()) return fields.error({}, "needs both cert and key, or neither");
  if (ca && !verify) fields.warn("ca", "is not used while verify is false");
  prepare();
}

void TlsClientOptions::prepare() {
  context = client_context(*this);
  if (cert) expires_at = use_certificate(*context, *cert, *key);
}

std::uint64_t TlsClientOptions::fingerprint() const {
  std::uint64_t hash = hash64(server_name, verify ? 1 : 2);
  for (const auto* file : {&ca, &cert, &key}) hash = hash64(*file ? (*file)->content : "", hash);
  return hash;
}

TlsClient::TlsClient(const TlsClientOptions& options, const std::string& host,
                     std::vector<std::string> other_names)
    : context_(options.context ? options.context : default_context()),
      name_(options.server_name.empty() ? host : options.server_name) {
  if (name_.ends_with('.')) name_.pop_back();
  std::erase(other_names, name_);
  if (options.server_name.empty()) other_names_ = std::move(other_names);
}

int TlsClient::verify_other_names(int passed, X509_STORE_CTX* check) {
  const int error = X509_STORE_CTX_get_error(check);
  if (passed != 0 || (error != X509_V_ERR_HOSTNAME_MISMATCH && error != X509_V_ERR_IP_ADDRESS_MISMATCH))
    return passed;
  const auto* ssl =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx()));
  X509* certificate = X509_STORE_CTX_get0_cert(check);
  const auto is_for = [&](const std::string& name) {
    return (Ip::from(name) ? X509_check_ip_asc(certificate, name.c_str(), 0)
                           : X509_check_host(certificate, name.data(), name.size(),
                                             X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, nullptr)) == 1;
  };
  if (std::ranges::none_of(static_cast<const TlsClient*>(SSL_get_ex_data(ssl, client_index()))->other_names_,
                           is_for))
    return 0;
  X509_STORE_CTX_set_error(check, X509_V_OK);
  return 1;
}

TlsHandle TlsClient::connect(std::string_view protocol) {
  TlsHandle handle{shared_from_this(), std::unique_ptr<SSL, SslFree>(SSL_new(context_.get()))};
  SSL* ssl = handle.ssl.get();
  if (ssl == nullptr) throw std::bad_alloc();
  SSL_set_connect_state(ssl);
  SSL_set_ex_data(ssl, client_index(), this);
  if (Ip::from(name_)) {
    X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name_.c_str());
  } else {
    SSL_set_tlsext_host_name(ssl, name_.c_str());
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    SSL_set1_host(ssl, name_.c_str());
  }
  if (!other_names_.empty()) SSL_set_verify(ssl, SSL_get_verify_mode(ssl), verify_other_names);
  if (!protocol.empty()) {
    const std::string list = static_cast<char>(protocol.size()) + std::string(protocol);
    SSL_set_alpn_protos(ssl, unsigned_bytes(list), list.size());
  }
  // OpenSSL invalidates a session once it is used, so each connection gets a copy.
  const std::lock_guard lock(mutex_);
  if (session_ && wall_clock() / 1'000'000 < session_expires_at_) {
    SSL_set_session(ssl, Owned<SSL_SESSION, SSL_SESSION_free>(SSL_SESSION_dup(session_.get())).get());
    handle.resuming = this;
  }
  return handle;
}

void TlsClient::remember(const SSL& ssl, SSL_SESSION* session) {
  const std::lock_guard lock(mutex_);
  // A resumed session lasts no longer than the one that it came from.
  if (SSL_session_reused(&ssl) == 0) session_expires_at_ = peer_expiry(ssl);
  session_.reset(SSL_SESSION_dup(session), SSL_SESSION_free);
}

void TlsClient::forget_session() {
  const std::lock_guard lock(mutex_);
  session_.reset();
}

}  // namespace tidegate::net
