#include <array>

#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/net/tls_context.hpp"
#include "tls_setup.hpp"
#include "tls_tickets.hpp"

namespace tidegate::net {

namespace {

using Contexts = NamedCertificates::Contexts;

/// Where a connection keeps its listener's NamedCertificates.
int named_index() {
  static const int index = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return index;
}

/// Adds the certificate, unless there is one with its kind of key.
void offer(Contexts& contexts, const std::shared_ptr<SSL_CTX>& candidate) {
  const auto key_type = [](const auto& context) {
    return EVP_PKEY_get_base_id(SSL_CTX_get0_privatekey(context.get()));
  };
  if (std::ranges::find(contexts, key_type(candidate), key_type) == contexts.end())
    contexts.push_back(candidate);
}

/// OpenSSL then picks the one whose key the client can use.
void present(SSL* ssl, std::span<const std::shared_ptr<SSL_CTX>> contexts) {
  for (const auto& other : contexts) {
    STACK_OF(X509)* chain = nullptr;
    SSL_CTX_get0_chain_certs(other.get(), &chain);
    SSL_use_cert_and_key(ssl, SSL_CTX_get0_certificate(other.get()), SSL_CTX_get0_privatekey(other.get()),
                         chain, 1);
  }
}

int choose_protocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* size,
                    const unsigned char* offered, unsigned offered_size, void* /*unused*/) {
  constexpr std::string_view ours = "\x02h2\x08http/1.1\x08http/1.0";
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, unsigned_bytes(ours),
                                           ours.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace

class TlsServer {
 public:
  explicit TlsServer(const TlsServerOptions& options) {
    // A session that was made under other rules for clients must not resume.
    const bool demands = options.demands_certificate();
    const Hash128 scope = hash128(options.client_ca ? options.client_ca->content : "",
                                  hash64(options.crl ? options.crl->content : "", demands ? 1 : 0));
    for (const auto& certificate : options.certificates) {
      SSL_CTX* context = certificate.context.get();
      SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);

      SSL_CTX_set_session_id_context(context, reinterpret_cast<const unsigned char*>(&scope), sizeof scope);
      use_session_tickets(*context);
      SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);
      SSL_CTX_set_tlsext_servername_callback(context, choose_certificate);
      SSL_CTX_set_tlsext_servername_arg(context, this);
      if (options.client_ca) {
        trust(*context, *options.client_ca);
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | (demands ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                           nullptr);
        if (options.revocations) options.revocations->enforce_in(*context);
      }
      for (const std::string& name : certificate.host_names) offer(by_name_[name], certificate.context);
    }
    const std::shared_ptr<SSL_CTX>& first = options.certificates.front().context;
    default_ = {first};
    for (const std::string& name : options.certificates.front().host_names) {
      for (const auto& other : by_name_[name]) offer(default_, other);
    }
  }

 private:
  static int choose_certificate(SSL* ssl, int* /*alert*/, void* server) {
    const char* asked = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    static_cast<const TlsServer*>(server)->choose_for(ssl, lowercase(asked != nullptr ? asked : ""));
    return SSL_TLSEXT_ERR_OK;
  }

  void choose_for(SSL* ssl, const std::string& name) const {
    auto own = by_name_.find(name);
    if (own == by_name_.end() && contains(name, ".")) own = by_name_.find("*" + name.substr(name.find('.')));
    const auto* named = static_cast<const NamedCertificates*>(SSL_get_ex_data(ssl, named_index()));
    if (const Contexts* found =
            named != nullptr && (!named->yields || own == by_name_.end()) ? named->find(name) : nullptr) {
      // The context stays, since it has the listener's rules for clients.
      SSL_certs_clear(ssl);
      return present(ssl, *found);
    }
    const Contexts& contexts = own != by_name_.end() ? own->second : default_;
    SSL_set_SSL_CTX(ssl, contexts.front().get());
    present(ssl, std::span(contexts).subspan(1));
  }

  TextMap<Contexts> by_name_;
  Contexts default_;
};

void TlsServerOptions::Certificate::describe(config::Fields& fields) {
  fields.require("cert", cert, config::FileFormat{}, "A PEM file with the certificate, then its chain.");
  fields.require("key", key, config::FileFormat{}, "A PEM file with its private key.");
  if (!fields.checking()) return;
  prepare();
  if (expires_at < wall_clock() / 1'000'000) fields.warn("cert", cert.path + " has expired");
}

void TlsServerOptions::Certificate::prepare() {
  context = new_tls_context(TLS_server_method());
  expires_at = use_certificate(*context, cert, key);
  if (const X509* leaf = SSL_CTX_get0_certificate(context.get())) host_names = host_names_of(*leaf);
}

TlsServerOptions TlsServerOptions::presenting(config::File cert, config::File key) {
  TlsServerOptions options{{{std::move(cert), std::move(key)}}};
  options.certificates.front().prepare();
  options.server = std::make_shared<TlsServer>(options);
  return options;
}

void TlsServerOptions::describe(config::Fields& fields) {
  fields.require("certificates", certificates, config::non_empty_list(config::Object<Certificate>{}),
                 "Chosen by the name that the client asks for. The first is the default.");
  fields.add("client_ca", client_ca, config::Optional{config::FileFormat{}},
             "Asks for a client certificate from one of these authorities.");
  static constexpr std::array<std::string_view, 2> client_auth_names = {"required", "optional"};
  if (!fields.dumping() || client_ca)
    fields.add("client_auth", client_auth, config::Choice{client_auth_names},
               "Whether a client must have a certificate.");
  fields.add("crl", crl, config::Optional{config::FileFormat{}},
             "A file with the revocation lists of client_ca.");
  if (!fields.checking()) return;

  for (const std::string_view key : {"client_auth", "crl"}) {
    if (fields.has(key) && !client_ca) fields.error(key, "needs client_ca");
  }
  if (crl && !crl->missing) {
    revocations = std::make_shared<RevocationLists>(*crl);
    if (revocations->expires_at() < wall_clock() / 1'000'000)
      fields.warn("crl", crl->path + " is out of date, so its authority's certificates are refused");
  }
  const auto is_missing = [](const Certificate& each) { return each.cert.missing || each.key.missing; };
  if (fields.checking() && std::ranges::none_of(certificates, is_missing))
    server = std::make_shared<TlsServer>(*this);
}

TlsHandle TlsServerOptions::accept() const {
  TlsHandle handle{server, std::unique_ptr<SSL, SslFree>(SSL_new(certificates.front().context.get()))};
  if (!handle.ssl) throw std::bad_alloc();
  if (named) {
    handle.context = std::make_shared<std::pair<decltype(server), decltype(named)>>(server, named);
    SSL_set_ex_data(handle.ssl.get(), named_index(), const_cast<NamedCertificates*>(named.get()));
  }
  SSL_set_accept_state(handle.ssl.get());
  return handle;
}

void NamedCertificates::add(const std::string& name, const TlsServerOptions::Certificate& certificate) {
  offer(by_name_[name], certificate.context);
  expiries[certificate.cert.path] = certificate.expires_at;
}

const Contexts* NamedCertificates::find(std::string_view name) const {
  auto found = by_name_.find(name);
  for (std::size_t dot = 0;
       found == by_name_.end() && (dot = name.find('.', dot + 1)) != std::string_view::npos;)
    found = by_name_.find(std::string("*").append(name.substr(dot)));
  return found != by_name_.end() ? &found->second : nullptr;
}

}  // namespace tidegate::net
