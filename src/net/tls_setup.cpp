#include "tls_setup.hpp"

#include <ctime>
#include <vector>

#include <boost/algorithm/string/erase.hpp>
#include <fmt/format.h>
#include <openssl/pem.h>

#include "tidegate/net/tls_context.hpp"

namespace tidegate::net {

namespace {

using Certificate = Owned<X509, X509_free>;

std::int64_t expiry_of(const X509* certificate) {
  return unix_time(X509_get0_notAfter(certificate));
}

std::vector<Certificate> read_certificates(const config::File& file) {
  const std::string text = without_boms(file.content);
  const auto pem = memory_bio(text);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(pem.get(), nullptr, no_passphrase, nullptr))
    certificates.emplace_back(next);
  if (!has_read_all_pem()) throw config::Invalid(fmt::format("{} holds a damaged certificate", file.path));
  if (certificates.empty()) throw config::Invalid(fmt::format("{} holds no PEM certificate", file.path));
  return certificates;
}

}  // namespace

std::int64_t unix_time(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return ::timegm(&parts);
}

std::string without_boms(std::string pem) {
  boost::erase_all(pem, "\xEF\xBB\xBF");
  return pem;
}

bool has_read_all_pem() {
  const bool met_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  return met_end;
}

void SslFree::operator()(SSL* ssl) const {
  SSL_free(ssl);
}

std::shared_ptr<SSL_CTX> new_tls_context(const SSL_METHOD* method) {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(method), SSL_CTX_free);
  if (!context) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // HTTP/2 allows only these families in TLS 1.2.
  SSL_CTX_set_cipher_list(context.get(), "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_ciphersuites(context.get(),
                           "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(context.get(), 1);
  return context;
}

std::int64_t use_certificate(SSL_CTX& context, const config::File& cert, const config::File& key) {
  if (cert.missing || key.missing) return INT64_MAX;
  const std::vector<Certificate> chain = read_certificates(cert);
  const Owned<EVP_PKEY, EVP_PKEY_free> secret(
      PEM_read_bio_PrivateKey(memory_bio(key.content).get(), nullptr, no_passphrase, nullptr));
  const bool matches = secret && X509_check_private_key(chain.front().get(), secret.get()) == 1;
  ERR_clear_error();
  if (!secret)
    throw config::Invalid(fmt::format("{} holds no PEM private key without a passphrase", key.path));
  if (!matches)
    throw config::Invalid(
        fmt::format("the key in {} does not match the certificate in {}", key.path, cert.path));
  bool usable = SSL_CTX_use_cert_and_key(&context, chain.front().get(), secret.get(), nullptr, 1) == 1;
  for (std::size_t i = 1; usable && i < chain.size(); ++i)
    usable = SSL_CTX_add1_chain_cert(&context, chain[i].get()) == 1;
  if (!usable) throw config::Invalid(fmt::format("cannot use {}: {}", cert.path, take_openssl_error()));
  return expiry_of(chain.front().get());
}

std::int64_t peer_expiry(const SSL& ssl) {
  std::int64_t first = INT64_MAX;
  if (SSL_get_verify_mode(&ssl) == SSL_VERIFY_NONE) return first;
  const STACK_OF(X509)* chain = SSL_get0_verified_chain(&ssl);
  for (int i = 0; i < sk_X509_num(chain); ++i) first = std::min(first, expiry_of(sk_X509_value(chain, i)));
  return first;
}

void trust(SSL_CTX& context, const config::File& authorities) {
  if (authorities.missing) return;
  X509_STORE* store = SSL_CTX_get_cert_store(&context);
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  for (const Certificate& authority : read_certificates(authorities)) {
    X509_STORE_add_cert(store, authority.get());
    SSL_CTX_add_client_CA(&context, authority.get());
  }
}

}  // namespace tidegate::net
