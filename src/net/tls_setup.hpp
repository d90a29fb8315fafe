#pragma once

#include <cstdint>
#include <memory>

#include <openssl/ssl.h>

#include "tidegate/config/scalars.hpp"
#include "tidegate/net/openssl.hpp"

namespace tidegate::net {

/// Files that were joined bring a byte order mark each, and OpenSSL would skip the block behind it.
std::string without_boms(std::string pem);

/// After a read of PEM has failed: whether that was at the end of the text. It clears OpenSSL's errors.
bool has_read_all_pem();

/// A context with the versions and ciphers that both sides use.
std::shared_ptr<SSL_CTX> new_tls_context(const SSL_METHOD* method);

/// Returns when the certificate expires, in Unix seconds. Throws config::Invalid.
std::int64_t use_certificate(SSL_CTX& context, const config::File& cert, const config::File& key);

/// When the first certificate of the peer's verified chain expires, in Unix seconds. A resumed session has no
/// chain.
std::int64_t peer_expiry(const SSL& ssl);

/// Throws config::Invalid.
void trust(SSL_CTX& context, const config::File& authorities);

}  // namespace tidegate::net
