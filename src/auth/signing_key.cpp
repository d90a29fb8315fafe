
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rsa.h>

#include "tidegate/auth/digest.hpp"
#include "tidegate/auth/key_set.hpp"
#include "tidegate/net/openssl.hpp"

namespace tidegate::auth {

using net::unsigned_bytes;

namespace {

const EVP_MD* digest_of(std::string_view algorithm) {
  if (algorithm.size() != 5) return nullptr;
  return algorithm.ends_with("256")   ? EVP_sha256()
         : algorithm.ends_with("384") ? EVP_sha384()
         : algorithm.ends_with("512") ? EVP_sha512()
                                      : nullptr;
}

/// A JWT has the two numbers side by side, and OpenSSL wants them in DER.
std::string ecdsa_to_der(std::string_view signature, int bits) {
  const int half = (bits + 7) / 8;
  if (static_cast<int>(signature.size()) != 2 * half) return {};
  const net::Owned<ECDSA_SIG, ECDSA_SIG_free> pair(ECDSA_SIG_new());
  ECDSA_SIG_set0(pair.get(), BN_bin2bn(unsigned_bytes(signature), half, nullptr),
                 BN_bin2bn(unsigned_bytes(signature) + half, half, nullptr));
  std::string der(static_cast<std::size_t>(std::max(i2d_ECDSA_SIG(pair.get(), nullptr), 0)), '\0');
  auto* out = reinterpret_cast<unsigned char*>(der.data());
  i2d_ECDSA_SIG(pair.get(), &out);
  return der;
}

bool mac_matches(const EVP_MD* digest, std::string_view secret, std::string_view text,
                 std::string_view signature) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> mac{};
  unsigned size = 0;
  return HMAC(digest, secret.data(), static_cast<int>(secret.size()), unsigned_bytes(text), text.size(),
              mac.data(), &size) != nullptr &&
         same_secret({reinterpret_cast<const char*>(mac.data()), size}, signature);
}

}  // namespace

bool SigningKey::fits(std::string_view wanted) const {
  if (!algorithm.empty() && algorithm != wanted) return false;
  if (!public_key) return wanted.starts_with("HS") && digest_of(wanted) != nullptr;
  const int bits = EVP_PKEY_get_bits(public_key.get());
  switch (EVP_PKEY_get_base_id(public_key.get())) {
    case EVP_PKEY_RSA:
      return (wanted.starts_with("RS") || wanted.starts_with("PS")) && digest_of(wanted) != nullptr;
    case EVP_PKEY_EC:
      return wanted == (bits == 521 ? "ES512" : "ES" + std::to_string(bits)) && digest_of(wanted) != nullptr;
    case EVP_PKEY_ED25519:
      return wanted == "EdDSA" || wanted == "Ed25519";
    case EVP_PKEY_ED448:
      return wanted == "EdDSA" || wanted == "Ed448";
    default:
      return false;
  }
}

bool SigningKey::verifies(std::string_view wanted, std::string_view signed_text,
                          std::string_view signature) const {
  if (!fits(wanted)) return false;
  if (!public_key) return mac_matches(digest_of(wanted), secret, signed_text, signature);
  const std::string encoded = wanted.starts_with("ES")
                                  ? ecdsa_to_der(signature, EVP_PKEY_get_bits(public_key.get()))
                                  : std::string(signature);
  const net::Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  EVP_PKEY_CTX* key_context = nullptr;
  bool good =
      EVP_DigestVerifyInit(context.get(), &key_context, digest_of(wanted), nullptr, public_key.get()) == 1;
  if (good && wanted.starts_with("PS"))
    good = EVP_PKEY_CTX_set_rsa_padding(key_context, RSA_PKCS1_PSS_PADDING) > 0 &&
           EVP_PKEY_CTX_set_rsa_pss_saltlen(key_context, RSA_PSS_SALTLEN_DIGEST) > 0;
  good = good && EVP_DigestVerify(context.get(), unsigned_bytes(encoded), encoded.size(),
                                  unsigned_bytes(signed_text), signed_text.size()) == 1;
  ERR_clear_error();
  return good;
}

}  // namespace tidegate::auth
