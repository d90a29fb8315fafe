#pragma once

#include <stdexcept>
#include <string>

#include <openssl/sha.h>

#include "tidegate/net/openssl.hpp"

namespace tidegate::acme {

inline void expect(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL failed: " + net::take_openssl_error());
}

/// What `write(BIO*)` writes.
std::string written_by(const auto& write) {
  const net::Owned<BIO, BIO_free> bio(BIO_new(BIO_s_mem()));
  expect(bio && write(bio.get()) == 1);
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

inline unsigned char* writable_bytes(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

inline std::string sha256(std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(net::unsigned_bytes(text), text.size(), writable_bytes(digest));
  return digest;
}

}  // namespace tidegate::acme
