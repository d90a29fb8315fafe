#include "tidegate/auth/digest.hpp"

#include <stdexcept>

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "tidegate/net/openssl.hpp"

namespace tidegate::auth {

bool same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

Digest Digest::of(std::initializer_list<std::string_view> parts) {
  // Finding the algorithm anew would cost more than hashing a key.
  thread_local const net::Owned<EVP_MD, EVP_MD_free> sha256(EVP_MD_fetch(nullptr, "SHA256", nullptr));
  thread_local const net::Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  Digest digest;
  bool good = EVP_DigestInit_ex(context.get(), sha256.get(), nullptr) == 1;
  for (const std::string_view part : parts)
    good = good && EVP_DigestUpdate(context.get(), part.data(), part.size()) == 1;
  if (!good ||
      EVP_DigestFinal_ex(context.get(), reinterpret_cast<unsigned char*>(digest.words.data()), nullptr) != 1)
    throw std::runtime_error("cannot hash: " + net::take_openssl_error());
  return digest;
}

}  // namespace tidegate::auth
