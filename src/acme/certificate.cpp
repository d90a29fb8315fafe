#include "tidegate/acme/certificate.hpp"

#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "openssl.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/net/base64.hpp"
#include "tidegate/net/tls_context.hpp"

namespace tidegate::acme {

namespace {

using Extension = net::Owned<X509_EXTENSION, X509_EXTENSION_free>;

/// `value` is in the syntax of x509v3_config.
Extension extension(const char* name, const std::string& value) {
  Extension made(X509V3_EXT_nconf(nullptr, nullptr, name, value.c_str()));
  expect(made != nullptr);
  return made;
}

std::string id_of(X509& leaf) {
  const ASN1_OCTET_STRING* issuer_key = X509_get0_authority_key_id(&leaf);
  if (issuer_key == nullptr) return {};
  std::string serial(net::text_of(X509_get0_serialNumber(&leaf)));
  // As DER has it.
  if (serial.empty() || (serial.front() & 0x80) != 0) serial.insert(serial.begin(), '\0');
  return net::encode_base64_url(net::text_of(issuer_key)) + "." + net::encode_base64_url(serial);
}

net::TlsServerOptions::Certificate prepared(const std::string& pem, const std::string& source) {
  net::TlsServerOptions::Certificate certificate{{source, pem}, {source, pem}};
  certificate.prepare();
  return certificate;
}

}  // namespace

Certificate Certificate::parse(std::string pem, const std::string& name, const std::string& source) {
  const net::TlsServerOptions::Certificate read = prepared(pem, source);
  if (std::ranges::find(read.host_names, name) == read.host_names.end())
    throw config::Invalid(fmt::format("{} is not for {}", source, name));
  X509& leaf = *SSL_CTX_get0_certificate(read.context.get());
  constexpr Micros second = 1'000'000;
  return {std::move(pem), read.context, net::unix_time(X509_get0_notBefore(&leaf)) * second,
          read.expires_at * second, id_of(leaf)};
}

bool Certificate::may_replace(const Certificate& other) const {
  const auto chain_length = [](const Certificate& of) {
    STACK_OF(X509)* chain = nullptr;
    SSL_CTX_get0_chain_certs(of.context.get(), &chain);
    return sk_X509_num(chain);
  };
  if (X509_cmp(SSL_CTX_get0_certificate(context.get()), SSL_CTX_get0_certificate(other.context.get())) == 0)
    return chain_length(*this) > chain_length(other);
  return std::pair(not_before, not_after) >= std::pair(other.not_before, other.not_after);
}

std::string signing_request(const Key& key, const std::string& name) {
  const net::Owned<X509_REQ, X509_REQ_free> request(X509_REQ_new());
  // The subject is empty, which RFC 5280 allows only beside critical names.
  const Extension names = extension("subjectAltName", "critical,DNS:" + name);
  const auto free_list = [](STACK_OF(X509_EXTENSION) * list) { sk_X509_EXTENSION_free(list); };
  const std::unique_ptr<STACK_OF(X509_EXTENSION), decltype(free_list)> list(sk_X509_EXTENSION_new_null());
  expect(request && list && sk_X509_EXTENSION_push(list.get(), names.get()) > 0 &&
         X509_REQ_add_extensions(request.get(), list.get()) == 1 &&
         X509_REQ_set_pubkey(request.get(), key.get()) == 1 &&
         X509_REQ_sign(request.get(), key.get(), EVP_sha256()) > 0);
  return written_by([&](BIO* out) { return i2d_X509_REQ_bio(out, request.get()); });
}

std::shared_ptr<SSL_CTX> challenge_certificate(const std::string& name, std::string_view key_authorization) {
  constexpr long day = 24 * 3600;
  constexpr const char* acme_identifier = "1.3.6.1.5.5.7.1.31";
  const Key key = Key::generate();
  const net::Owned<X509, X509_free> owned(X509_new());
  X509* certificate = owned.get();
  expect(certificate != nullptr);
  X509_NAME* subject = X509_get_subject_name(certificate);
  const Extension names = extension("subjectAltName", "DNS:" + name);
  // An OCTET STRING of 32 bytes.
  const Extension proof = extension(acme_identifier, "critical,DER:0420" + to_hex(sha256(key_authorization)));
  expect(X509_set_version(certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_seed() | 1) == 1 &&
         X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, net::unsigned_bytes("ACME challenge"), -1,
                                    -1, 0) == 1 &&
         X509_set_issuer_name(certificate, subject) == 1 &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -day) != nullptr &&
         X509_gmtime_adj(X509_getm_notAfter(certificate), day) != nullptr &&
         X509_add_ext(certificate, names.get(), -1) == 1 && X509_add_ext(certificate, proof.get(), -1) == 1 &&
         X509_set_pubkey(certificate, key.get()) == 1 && X509_sign(certificate, key.get(), EVP_sha256()) > 0);
  const std::string pem = written_by([&](BIO* out) { return PEM_write_bio_X509(out, certificate); });
  return prepared(key.pem() + pem, "a challenge's certificate").context;
}

}  // namespace tidegate::acme
