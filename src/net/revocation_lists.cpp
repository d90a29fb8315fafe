#include "tidegate/net/revocation_lists.hpp"

#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "tls_setup.hpp"

namespace tidegate::net {
namespace {

/// A root is often kept offline, and publishes no list for the authorities under it.
int allow_unlisted_authority(int passed, X509_STORE_CTX* check) {
  if (passed != 0 || X509_STORE_CTX_get_error(check) != X509_V_ERR_UNABLE_TO_GET_CRL ||
      X509_STORE_CTX_get_error_depth(check) == 0)
    return passed;
  X509_STORE_CTX_set_error(check, X509_V_OK);
  return 1;
}

}  // namespace

RevocationLists::RevocationLists(const config::File& file) {
  const bool is_der = !contains(file.content, "-----BEGIN");
  const std::string content = is_der ? file.content : without_boms(file.content);
  const auto bytes = memory_bio(content);
  if (is_der) {
    if (X509_CRL* list = d2i_X509_CRL_bio(bytes.get(), nullptr)) add(list);
    ERR_clear_error();
  } else {
    while (X509_CRL* list = PEM_read_bio_X509_CRL(bytes.get(), nullptr, no_passphrase, nullptr)) add(list);
    if (!has_read_all_pem())
      throw config::Invalid(fmt::format("{} holds a damaged revocation list", file.path));
  }
  if (lists_.empty())
    throw config::Invalid(fmt::format("{} holds no revocation list in PEM or DER", file.path));
}

void RevocationLists::add(X509_CRL* list) {
  lists_.emplace_back(list, X509_CRL_free);
  if (const ASN1_TIME* next = X509_CRL_get0_nextUpdate(list))
    expires_at_ = std::min(expires_at_, unix_time(next));
  const STACK_OF(X509_REVOKED)* entries = X509_CRL_get_REVOKED(list);
  for (int i = 0; i < sk_X509_REVOKED_num(entries); ++i)
    serials_.insert(issuer_and_serial(X509_CRL_get_issuer(list),
                                      X509_REVOKED_get0_serialNumber(sk_X509_REVOKED_value(entries, i))));
}

void RevocationLists::enforce_in(SSL_CTX& context) const {
  X509_STORE* store = SSL_CTX_get_cert_store(&context);
  for (const auto& list : lists_) X509_STORE_add_crl(store, list.get());
  X509_STORE_set_flags(store, X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL);
  X509_STORE_set_verify_cb(store, allow_unlisted_authority);
}

}  // namespace tidegate::net
