#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <openssl/asn1.h>
#include <openssl/bio.h>
#include <openssl/err.h>

namespace tidegate::net {

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const { Free(object); }
};

/// Owns an object of a C library.
template <class T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

inline Owned<BIO, BIO_free> memory_bio(std::string_view bytes) {
  return Owned<BIO, BIO_free>(
      BIO_new_mem_buf(bytes.empty() ? "" : bytes.data(), static_cast<int>(bytes.size())));
}

inline const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

inline std::string_view text_of(const ASN1_STRING* text) {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
          static_cast<std::size_t>(ASN1_STRING_length(text))};
}

/// For PEM_read_*, which would otherwise ask the terminal for an encrypted block's passphrase.
inline int no_passphrase(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*context*/) {
  return -1;
}

/// In seconds.
std::int64_t unix_time(const ASN1_TIME* time);

/// Returns the text of this thread's first OpenSSL error, and clears them all.
inline std::string take_openssl_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "the connection ended";
}

}  // namespace tidegate::net
