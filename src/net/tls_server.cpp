#include <array>

#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/net/address.hpp"
#include "tidegate/net/issued_certificates.hpp"
#include "tidegate/net/tls_context.hpp"
#include "tls_setup.hpp"
#include "tls_tickets.hpp"

namespace tidegate::net {

namespace {

using Contexts = NamedCertificates::Contexts;

/// What a listener is given after its own options have been read.
struct FurtherCertificates {
  static int index() {
    static const int index = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
    return index;
  }
  /// Null if there are none.
  static FurtherCertificates* of(const SSL* ssl) {
    return static_cast<FurtherCertificates*>(SSL_get_ex_data(ssl, index()));
  }

  std::shared_ptr<const TlsServer> server;
  std::shared_ptr<const NamedCertificates> named;
  std::shared_ptr<const IssuedCertificates> issued;
  /// Whether the client of this connection is an ACME authority that checks a challenge.
  bool is_challenge = false;
};

std::string checked_acme_name(std::string_view text) {
  constexpr std::size_t longest_name = 253;
  constexpr std::size_t longest_label = 63;
  if (text.starts_with("*."))
    throw config::Invalid("a wildcard needs the DNS-01 challenge, which is not supported; list each name");
  if (Ip::from(text)) throw config::Invalid("takes DNS names, and no IP address");
  if (text.ends_with('.')) text.remove_suffix(1);
  bool is_valid = !text.empty() && text.size() <= longest_name && !text.ends_with('.');
  for (std::string_view rest = text; is_valid && !rest.empty();) {
    const std::string_view label = take_until(rest, '.');
    is_valid = !label.empty() && label.size() <= longest_label && label.front() != '-' &&
               label.back() != '-' &&
               std::ranges::all_of(label, [](char c) { return is_alnum(c) || c == '-'; });
  }
  if (!is_valid)
    throw config::Invalid(fmt::format(
        "\"{}\" is not a DNS name such as api.example.com; give an international one in its xn-- form",
        text));
  return lowercase(text);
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

/// In place of the context's. The context stays, since it has the listener's rules for clients.
void present_only(SSL* ssl, std::span<const std::shared_ptr<SSL_CTX>> contexts) {
  SSL_certs_clear(ssl);
  present(ssl, contexts);
}

// Under TLS 1.2, the certificate is chosen before the protocol is.
int detect_challenge(SSL* ssl, int* alert, void* /*unused*/) {
  FurtherCertificates* further = FurtherCertificates::of(ssl);
  if (further == nullptr || !further->issued) return SSL_CLIENT_HELLO_SUCCESS;
  // The sizes of the list and of its one entry.
  constexpr std::size_t prefix = 3;
  const unsigned char* offered = nullptr;
  std::size_t size = 0;
  SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_application_layer_protocol_negotiation, &offered, &size);
  const bool is_challenge =
      size > prefix && std::string_view(reinterpret_cast<const char*>(offered) + prefix, size - prefix) ==
                           IssuedCertificates::challenge_protocol;
  // The hello that follows a HelloRetryRequest could otherwise ask for HTTP, and keep the challenge's
  // exemptions.
  if (!std::exchange(further->is_challenge, is_challenge) || is_challenge) return SSL_CLIENT_HELLO_SUCCESS;
  *alert = SSL_AD_ILLEGAL_PARAMETER;
  return SSL_CLIENT_HELLO_ERROR;
}

bool answer_challenge(SSL* ssl, const std::shared_ptr<SSL_CTX>& answer) {
  if (!answer) return false;
  present_only(ssl, {&answer, 1});
  // The authority has no client certificate, so its session must never be resumed.
  SSL_set_verify(ssl, SSL_VERIFY_NONE, nullptr);
  SSL_set_num_tickets(ssl, 0);
  SSL_set_options(ssl, SSL_OP_NO_TICKET);
  return true;
}

int choose_protocol(SSL* ssl, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                    unsigned offered_size, void* /*unused*/) {
  const FurtherCertificates* further = FurtherCertificates::of(ssl);
  const std::string_view ours =
      further != nullptr && further->is_challenge ? "\nacme-tls/1" : "\x02h2\x08http/1.1\x08http/1.0";
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, unsigned_bytes(ours),
                                           ours.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace

class TlsServer {
 public:
  explicit TlsServer(const TlsServerOptions& options) : acme_names_(options.acme) {
    for (const auto& certificate : options.certificates) {
      prepare(*certificate.context, options);
      for (const std::string& name : certificate.host_names) offer(by_name_[name], certificate.context);
    }
    if (options.certificates.empty()) {
      first_ = new_tls_context(TLS_server_method());
      prepare(*first_, options);
      return;
    }
    first_ = options.certificates.front().context;
    default_ = {first_};
    for (const std::string& name : options.certificates.front().host_names) {
      for (const auto& other : by_name_[name]) offer(default_, other);
    }
  }

  /// What each connection starts with.
  SSL_CTX* first_context() const { return first_.get(); }

 private:
  void prepare(SSL_CTX& context, const TlsServerOptions& options) {
    // A session that was made under other rules for clients must not resume.
    const bool demands = options.demands_certificate();
    const Hash128 scope = hash128(options.client_ca ? options.client_ca->content : "",
                                  hash64(options.crl ? options.crl->content : "", demands ? 1 : 0));
    SSL_CTX_set_options(&context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_session_id_context(&context, reinterpret_cast<const unsigned char*>(&scope), sizeof scope);
    use_session_tickets(context);
    SSL_CTX_set_client_hello_cb(&context, detect_challenge, nullptr);
    SSL_CTX_set_alpn_select_cb(&context, choose_protocol, nullptr);
    SSL_CTX_set_tlsext_servername_callback(&context, choose_certificate);
    SSL_CTX_set_tlsext_servername_arg(&context, this);
    if (!options.client_ca) {
      // With no authority to complete a chain from, each handshake would look for one in vain.
      SSL_CTX_set_mode(&context, SSL_MODE_NO_AUTO_CHAIN);
      return;
    }
    trust(context, *options.client_ca);
    SSL_CTX_set_verify(&context, SSL_VERIFY_PEER | (demands ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), nullptr);
    if (options.revocations) options.revocations->enforce_in(context);
  }

  static int choose_certificate(SSL* ssl, int* /*alert*/, void* server) {
    const char* asked = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    // The alert is unrecognized_name.
    return static_cast<const TlsServer*>(server)->choose_for(ssl, lowercase(asked != nullptr ? asked : ""))
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
  }

  /// Returns false if it has nothing to present.
  bool choose_for(SSL* ssl, const std::string& name) const {
    const FurtherCertificates* further = FurtherCertificates::of(ssl);
    const NamedCertificates* named = further != nullptr ? further->named.get() : nullptr;
    const IssuedCertificates* issued = further != nullptr ? further->issued.get() : nullptr;
    if (issued != nullptr && further->is_challenge)
      return answer_challenge(ssl, issued->challenge_certificate(name));
    const bool is_acme_name = std::ranges::find(acme_names_, name) != acme_names_.end();
    if (is_acme_name && present_issued(ssl, issued, name)) return true;

    auto own = by_name_.find(name);
    if (own == by_name_.end() && contains(name, ".")) own = by_name_.find("*" + name.substr(name.find('.')));
    const bool has_own = is_acme_name || own != by_name_.end();
    if (const Contexts* found =
            named != nullptr && !(named->yields && has_own) ? named->find(name) : nullptr) {
      present_only(ssl, *found);
      return true;
    }
    const Contexts& contexts = own != by_name_.end() ? own->second : default_;
    if (contexts.empty()) return !is_acme_name && present_issued(ssl, issued, acme_names_.front());
    SSL_set_SSL_CTX(ssl, contexts.front().get());
    present(ssl, std::span(contexts).subspan(1));
    return true;
  }

  static bool present_issued(SSL* ssl, const IssuedCertificates* issued, std::string_view name) {
    const std::shared_ptr<SSL_CTX> found = issued != nullptr ? issued->find(name) : nullptr;
    if (found) present_only(ssl, {&found, 1});
    return found != nullptr;
  }

  const std::vector<std::string> acme_names_;
  std::shared_ptr<SSL_CTX> first_;
  TextMap<Contexts> by_name_;
  /// Empty if it has only `acme`.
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
  fields.add("certificates", certificates, config::non_empty_list(config::Object<Certificate>{}),
             "Chosen by the name that the client asks for. The first is the default. Required without acme.");
  fields.add("acme", acme, config::non_empty_list(config::Checked(checked_acme_name)),
             "Names whose certificates the gateway orders and renews.");
  fields.add("client_ca", client_ca, config::Optional{config::FileFormat{}},
             "Asks for a client certificate from one of these authorities.");
  static constexpr std::array<std::string_view, 2> client_auth_names = {"required", "optional"};
  if (!fields.dumping() || client_ca)
    fields.add("client_auth", client_auth, config::Choice{client_auth_names},
               "Whether a client must have a certificate.");
  fields.add("crl", crl, config::Optional{config::FileFormat{}},
             "A file with the revocation lists of client_ca.");
  if (fields.reading() && !fields.has("certificates") && !fields.has("acme"))
    fields.error({}, "\"certificates\" is required, or \"acme\"");
  if (!fields.checking()) return;

  acme_place = fields.place("acme");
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
  TlsHandle handle{server, std::unique_ptr<SSL, SslFree>(SSL_new(server->first_context()))};
  if (!handle.ssl) throw std::bad_alloc();
  if (named || issued) {
    const auto further = std::make_shared<FurtherCertificates>(FurtherCertificates{server, named, issued});
    handle.context = further;
    SSL_set_ex_data(handle.ssl.get(), FurtherCertificates::index(), further.get());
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
