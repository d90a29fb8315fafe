#include "tidegate/acme/key.hpp"

#include <array>

#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/pem.h>

#include "openssl.hpp"
#include "tidegate/net/base64.hpp"

namespace tidegate::acme {

namespace {

std::string bytes_of(const BIGNUM* number) {
  constexpr int size = 32;
  std::string bytes(size, '\0');
  expect(BN_bn2binpad(number, writable_bytes(bytes), size) == size);
  return bytes;
}

std::string coordinate(const EVP_PKEY* key, const char* name) {
  BIGNUM* number = nullptr;
  expect(EVP_PKEY_get_bn_param(key, name, &number) == 1);
  const net::Owned<BIGNUM, BN_free> owned(number);
  return net::encode_base64_url(bytes_of(number));
}

}  // namespace

Key::Key(EVP_PKEY* owned) : key_(owned, EVP_PKEY_free) {}

Key Key::generate() {
  Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  expect(key.get() != nullptr);
  return key;
}

std::optional<Key> Key::from_pem(std::string_view pem) {
  const Key key(PEM_read_bio_PrivateKey(net::memory_bio(pem).get(), nullptr, net::no_passphrase, nullptr));
  std::array<char, 32> curve{};
  if (key.get() != nullptr) EVP_PKEY_get_group_name(key.get(), curve.data(), curve.size(), nullptr);
  ERR_clear_error();
  return std::string_view(curve.data()) == SN_X9_62_prime256v1 ? std::optional(key) : std::nullopt;
}

std::string Key::pem() const {
  return written_by([this](BIO* out) {
    return PEM_write_bio_PrivateKey(out, get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string Key::jwk() const {
  return fmt::format(R"({{"crv":"P-256","kty":"EC","x":"{}","y":"{}"}})",
                     coordinate(get(), OSSL_PKEY_PARAM_EC_PUB_X),
                     coordinate(get(), OSSL_PKEY_PARAM_EC_PUB_Y));
}

std::string Key::thumbprint() const {
  return net::encode_base64_url(sha256(jwk()));
}

std::string Key::sign(std::string_view message) const {
  const net::Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::string der(EVP_PKEY_get_size(get()), '\0');
  std::size_t size = der.size();
  expect(context && EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, get()) == 1 &&
         EVP_DigestSign(context.get(), writable_bytes(der), &size, net::unsigned_bytes(message),
                        message.size()) == 1);
  const unsigned char* start = net::unsigned_bytes(der);
  const net::Owned<ECDSA_SIG, ECDSA_SIG_free> signature(
      d2i_ECDSA_SIG(nullptr, &start, static_cast<long>(size)));
  expect(signature != nullptr);
  return bytes_of(ECDSA_SIG_get0_r(signature.get())) + bytes_of(ECDSA_SIG_get0_s(signature.get()));
}

}  // namespace tidegate::acme
