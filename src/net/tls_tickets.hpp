#pragma once

#include <openssl/ssl.h>

namespace tidegate::net {

/// Lets a server's sessions resume on any worker and after a reload, until the client's certificate expires.
void use_session_tickets(SSL_CTX& context);

}  // namespace tidegate::net
