#include "support/tls.hpp"

#include <csignal>
#include <stdexcept>
#include <string_view>

#include <openssl/ssl.h>

namespace tidegate::test {
namespace {

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

TlsContext new_context(const SSL_METHOD* method, const Identity& identity, const std::string& ca) {
  // OpenSSL writes without MSG_NOSIGNAL.
  std::signal(SIGPIPE, SIG_IGN);
  TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  if (!identity.cert.empty() &&
      (SSL_CTX_use_certificate_chain_file(context.get(), identity.cert.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(context.get(), identity.key.c_str(), SSL_FILETYPE_PEM) != 1)) {
    throw std::runtime_error("cannot load " + identity.cert);
  }
  if (!ca.empty()) {
    if (SSL_CTX_load_verify_file(context.get(), ca.c_str()) != 1)
      throw std::runtime_error("cannot load " + ca);
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  return context;
}

int choose_protocol(SSL*, const unsigned char** chosen, unsigned char* chosen_size,
                    const unsigned char* offered, unsigned offered_size, void*) {
  constexpr std::string_view known = "\2h2\10http/1.1";
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, bytes_of(known),
                                           known.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

TlsContext make_context(const ClientTls& options) {
  TlsContext context = new_context(TLS_client_method(), options.identity, options.ca);
  if (options.version != 0) {
    SSL_CTX_set_security_level(context.get(), 0);  // Or OpenSSL would not offer an old version at all.
    SSL_CTX_set_min_proto_version(context.get(), options.version);
    SSL_CTX_set_max_proto_version(context.get(), options.version);
  }
  if (!options.signatures.empty()) SSL_CTX_set1_sigalgs_list(context.get(), options.signatures.c_str());
  std::string offered;
  for (const std::string& protocol : options.alpn)
    offered.append(1, static_cast<char>(protocol.size())) += protocol;
  if (!offered.empty()) SSL_CTX_set_alpn_protos(context.get(), bytes_of(offered), offered.size());
  return context;
}

TlsContext make_context(const ServerTls& options) {
  constexpr std::string_view session_scope = "backend";
  TlsContext context = new_context(TLS_server_method(), options.identity, options.client_ca);
  SSL_CTX_set_session_id_context(context.get(), bytes_of(session_scope), session_scope.size());
  SSL_CTX_set_alpn_select_cb(context.get(), choose_protocol, nullptr);
  return context;
}

}  // namespace tidegate::test
