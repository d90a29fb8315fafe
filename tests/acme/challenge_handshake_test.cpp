#include <fmt/format.h>
#include <gmock/gmock.h>
#include <openssl/ssl.h>

#include "support/config_folder.hpp"
#include "support/tls.hpp"
#include "tidegate/acme/certificate.hpp"
#include "tidegate/net/openssl.hpp"

namespace tidegate::test {
namespace {

/// A listener that demands client certificates, and a client that has none.
class AcmeHandshake : public testing::TestWithParam<int> {
 protected:
  /// Returns whether the server completes it.
  bool shake_hands(const char* name, std::string_view protocols,
                   std::optional<std::string_view> on_retry = {}) {
    const net::TlsHandle server = snapshot->options.listeners.front()->tls.value().accept();
    client.reset(SSL_new(context.get()));
    BIO* ours = nullptr;
    BIO* theirs = nullptr;
    BIO_new_bio_pair(&ours, 0, &theirs, 0);
    SSL_set_bio(client.get(), ours, ours);
    SSL_set_bio(server.ssl.get(), theirs, theirs);
    SSL_set_verify(client.get(), SSL_VERIFY_NONE, nullptr);
    SSL_set_tlsext_host_name(client.get(), name);
    SSL_set_alpn_protos(client.get(), net::unsigned_bytes(protocols), protocols.size());
    // The client has sent no share for this group.
    if (on_retry) SSL_set1_groups_list(server.ssl.get(), "P-384");
    SSL_set_connect_state(client.get());
    for (int flight = 0; flight < 4; ++flight) {
      char byte = 0;
      SSL_read(client.get(), &byte, 1);
      SSL_do_handshake(server.ssl.get());
      if (on_retry) SSL_set_alpn_protos(client.get(), net::unsigned_bytes(*on_retry), on_retry->size());
    }
    ERR_clear_error();
    return SSL_is_init_finished(server.ssl.get()) == 1;
  }

  void open_challenge() const {
    snapshot->issued_certificates->set_answers(
        {{{"site.test", acme::challenge_certificate("site.test", "a.b")}}});
  }

  std::shared_ptr<const gateway::Snapshot> snapshot =
      ConfigFolder().snapshot(fmt::format(R"(
    acme: {{agree_to_terms: true}}
    listeners:
      - address: ':443'
        tls: {{acme: site.test, certificates: {{cert: {}, key: {}}}, client_ca: {}}}
    routes: [])",
                                          local_identity().cert, local_identity().key, authority().ca()));
  TlsContext context = make_context(ClientTls{.version = GetParam()});
  net::Owned<SSL, SSL_free> client;
};
INSTANTIATE_TEST_SUITE_P(Versions, AcmeHandshake, testing::Values(TLS1_2_VERSION, TLS1_3_VERSION));

TEST_P(AcmeHandshake, ShowsTheProofAndLeavesNoSessionToResume) {
  open_challenge();
  ASSERT_TRUE(shake_hands("Site.Test", "\nacme-tls/1"));
  const net::Owned<ASN1_OBJECT, ASN1_OBJECT_free> proof(OBJ_txt2obj("1.3.6.1.5.5.7.1.31", 1));
  const X509* shown = SSL_get0_peer_certificate(client.get());
  EXPECT_EQ(X509_EXTENSION_get_critical(X509_get_ext(shown, X509_get_ext_by_OBJ(shown, proof.get(), -1))), 1);
  EXPECT_EQ(SSL_SESSION_has_ticket(SSL_get0_session(client.get())), 0);
}

TEST_P(AcmeHandshake, LetsNobodyElseInWithoutACertificate) {
  EXPECT_FALSE(shake_hands("site.test", "\nacme-tls/1"));
  open_challenge();
  EXPECT_FALSE(shake_hands("other.test", "\nacme-tls/1"));
  EXPECT_FALSE(shake_hands("site.test", "\nacme-tls/1\x02h2"));
  EXPECT_FALSE(shake_hands("site.test", "\x02h2"));
}

TEST_P(AcmeHandshake, CannotBecomeAnOrdinaryOneInASecondHello) {
  if (GetParam() != TLS1_3_VERSION) GTEST_SKIP() << "only TLS 1.3 has a second hello";
  open_challenge();
  EXPECT_TRUE(shake_hands("site.test", "\nacme-tls/1", "\nacme-tls/1"));
  EXPECT_FALSE(shake_hands("site.test", "\nacme-tls/1", "\x02h2"));
  EXPECT_FALSE(shake_hands("site.test", "\nacme-tls/1", ""));
}

}  // namespace
}  // namespace tidegate::test
