#include "support/certificates.hpp"

#include <memory>
#include <stdexcept>

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

namespace tidegate::test {
namespace {

constexpr long seconds_a_day = 86400;

template <class Object, class Result>
auto own(Object* object, Result (*release)(Object*)) {
  if (object == nullptr) throw std::runtime_error("OpenSSL failed while making a certificate");
  return std::unique_ptr<Object, Result (*)(Object*)>(object, release);
}

auto open_file(const std::string& path, const char* mode) {
  return own(BIO_new_file(path.c_str(), mode), BIO_free);
}

auto make_key() {
  return own(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
}

auto draft(const std::string& name, EVP_PKEY* key, int serial, std::chrono::seconds lifetime) {
  auto cert = own(X509_new(), X509_free);
  X509_set_version(cert.get(), X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(cert.get()), serial);
  X509_gmtime_adj(X509_getm_notBefore(cert.get()), -365 * seconds_a_day);
  X509_gmtime_adj(X509_getm_notAfter(cert.get()), lifetime.count());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(cert.get()), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_pubkey(cert.get(), key);
  return cert;
}

void extend(X509* cert, int extension, const std::string& value) {
  auto made = own(X509V3_EXT_conf_nid(nullptr, nullptr, extension, value.c_str()), X509_EXTENSION_free);
  X509_add_ext(cert, made.get(), -1);
}

void sign(X509* cert, X509* issuer, EVP_PKEY* issuer_key) {
  X509_set_issuer_name(cert, X509_get_subject_name(issuer));
  X509_sign(cert, issuer_key, EVP_sha256());
}

Identity save(const std::string& stem, X509* cert, EVP_PKEY* key) {
  Identity files{stem + ".pem", stem + ".key"};
  PEM_write_bio_X509(open_file(files.cert, "w").get(), cert);
  PEM_write_bio_PrivateKey(open_file(files.key, "w").get(), key, nullptr, nullptr, 0, nullptr, nullptr);
  return files;
}

std::string alternative_names(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) {
    const bool is_address = name.find_first_not_of("0123456789.") == std::string::npos;
    if (!list.empty()) list += ',';
    list.append(is_address ? "IP:" : "DNS:").append(name);
  }
  return list;
}

}  // namespace

Authority::Authority() {
  auto key = make_key();
  auto cert = draft(dir_.path().filename(), key.get(), serial_++, std::chrono::days(365));
  extend(cert.get(), NID_basic_constraints, "critical,CA:TRUE");
  extend(cert.get(), NID_key_usage, "critical,keyCertSign");
  sign(cert.get(), cert.get(), key.get());
  root_ = save(dir_ / "ca", cert.get(), key.get());
}

Identity Authority::issue(const std::vector<std::string>& names, std::chrono::seconds lifetime,
                          KeyType type) const {
  auto root = own(PEM_read_bio_X509(open_file(root_.cert, "r").get(), nullptr, nullptr, nullptr), X509_free);
  auto root_key =
      own(PEM_read_bio_PrivateKey(open_file(root_.key, "r").get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  const int serial = serial_++;
  auto key = type == KeyType::rsa
                 ? own(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{2048}), EVP_PKEY_free)
                 : make_key();
  auto cert = draft(names.at(0), key.get(), serial, lifetime);
  extend(cert.get(), NID_subject_alt_name, alternative_names(names));
  sign(cert.get(), root.get(), root_key.get());
  return save(dir_ / ("leaf-" + std::to_string(serial)), cert.get(), key.get());
}

const Authority& authority() {
  static const Authority shared;
  return shared;
}

const Identity& local_identity() {
  static const Identity shared = authority().issue({"localhost", "127.0.0.1", "gateway.test"});
  return shared;
}

}  // namespace tidegate::test
