#include "tls_tickets.hpp"

#include <cstring>

#include <openssl/core_names.h>
#include <openssl/rand.h>

#include "tidegate/net/job.hpp"
#include "tidegate/net/openssl.hpp"
#include "tidegate/net/ticket_keys.hpp"
#include "tls_setup.hpp"

namespace tidegate::net {

namespace {

int choose_key(SSL* /*ssl*/, unsigned char* name, unsigned char* iv, EVP_CIPHER_CTX* cipher, EVP_MAC_CTX* mac,
               int sealing) {
  constexpr int no_ticket = 0, failed = -1, good = 1, good_but_renew = 2;
  static TicketKeys keys;
  static const Owned<EVP_CIPHER, EVP_CIPHER_free> aes(EVP_CIPHER_fetch(nullptr, "AES-256-CBC", nullptr));

  auto key =
      sealing != 0 ? keys.for_sealing(now()) : keys.for_opening({name, sizeof(TicketKeys::Key::name)}, now());
  if (!key) return no_ticket;
  if (sealing != 0) {
    std::ranges::copy(key->name, name);
    if (RAND_bytes(iv, EVP_CIPHER_get_iv_length(aes.get())) != 1) return failed;
  }
  const std::array parameters{
      OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, const_cast<char*>("SHA256"), 0),
      OSSL_PARAM_construct_octet_string(OSSL_MAC_PARAM_KEY, key->mac_key.data(), key->mac_key.size()),
      OSSL_PARAM_construct_end()};
  if (EVP_CipherInit_ex(cipher, aes.get(), nullptr, key->cipher_key.data(), iv, sealing) != 1 ||
      EVP_MAC_CTX_set_params(mac, parameters.data()) != 1)
    return failed;
  return now() - key->made_at < TicketKeys::seals_for ? good : good_but_renew;
}

/// A resumed session keeps what its first handshake noted.
int note_expiry(SSL* ssl, void* /*unused*/) {
  if (SSL_session_reused(ssl) == 1) return 1;
  const std::int64_t expires_at = peer_expiry(*ssl);
  return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), &expires_at, sizeof expires_at);
}

SSL_TICKET_RETURN check_expiry(SSL* ssl, SSL_SESSION* session, const unsigned char* /*name*/,
                               std::size_t /*size*/, SSL_TICKET_STATUS status, void* /*unused*/) {
  if (status != SSL_TICKET_SUCCESS && status != SSL_TICKET_SUCCESS_RENEW)
    return SSL_TICKET_RETURN_IGNORE_RENEW;
  void* noted = nullptr;
  std::size_t size = 0;
  std::int64_t expires_at = 0;
  SSL_SESSION_get0_ticket_appdata(session, &noted, &size);
  if (size == sizeof expires_at) std::memcpy(&expires_at, noted, size);
  if (wall_clock() / 1'000'000 >= expires_at) return SSL_TICKET_RETURN_IGNORE_RENEW;
  // A client uses a TLS 1.3 ticket only once.
  return status == SSL_TICKET_SUCCESS && SSL_version(ssl) < TLS1_3_VERSION ? SSL_TICKET_RETURN_USE
                                                                           : SSL_TICKET_RETURN_USE_RENEW;
}

}  // namespace

void use_session_tickets(SSL_CTX& context) {
  SSL_CTX_set_session_cache_mode(&context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_tlsext_ticket_key_evp_cb(&context, choose_key);
  SSL_CTX_set_session_ticket_cb(&context, note_expiry, check_expiry, nullptr);
}

}  // namespace tidegate::net
