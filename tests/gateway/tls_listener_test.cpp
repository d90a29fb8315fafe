#include <chrono>
#include <stdexcept>
#include <string>

#include <gmock/gmock.h>

#include "support/pairing.hpp"

namespace tidegate::test {
namespace {

using testing::AnyOf;
using testing::Contains;
using testing::HasSubstr;

constexpr int tls_1_1 = 0x0302;
constexpr int tls_1_2 = 0x0303;
constexpr int tls_1_3 = 0x0304;

/// What a connection settled on, once it has served a request.
TlsInfo settled(const TestGateway& gateway, const ClientTls& tls = {}) {
  Client client = gateway.client({.tls = tls});
  EXPECT_EQ(client.get().summary(), "200 ok");
  return client.socket().tls();
}

/// In TLS 1.3 a client learns that it was refused only after its handshake.
bool is_served(const TestGateway& gateway, const ClientTls& tls) {
  try {
    return gateway.client({.tls = tls}).get().status == 200;
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::string listener_with(const std::string& tls) {
  return respond_with("ok") + yaml("listeners: [{address: \"127.0.0.1:0\", tls: {$1}}]", tls);
}

std::string pair_of(const Identity& identity) {
  return "{cert: '" + identity.cert + "', key: '" + identity.key + "'}";
}

TEST(TlsListener, SpeaksVersions12And13Only) {
  TestGateway gateway(respond_with("ok") + tls_listener());

  EXPECT_EQ(settled(gateway).version, "TLSv1.3");
  EXPECT_EQ(settled(gateway, {.version = tls_1_2}).version, "TLSv1.2");
  EXPECT_FALSE(is_served(gateway, {.version = tls_1_1}));
}

TEST(TlsListener, PrefersHttp2AndServesAClientWithoutAlpn) {
  TestGateway gateway(respond_with("ok") + tls_listener());
  Socket modern = gateway.connect();
  modern.connect_tls({.alpn = {"h2", "http/1.1"}});
  EXPECT_EQ(modern.tls().alpn, "h2");

  Socket old = gateway.connect();
  old.connect_tls({});
  old.send("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
  EXPECT_EQ(read_reply(old).summary(), "200 ok");
}

TEST(TlsListener, ChoosesTheCertificateByName) {
  TestGateway gateway(listener_with("certificates: [" + pair_of(authority().issue({"default.test"})) + ", " +
                                    pair_of(authority().issue({"*.shop.test"})) + ", " +
                                    pair_of(authority().issue({"api.shop.test", "alias.test"})) + "]"));
  auto shown_to = [&](const char* name) { return settled(gateway, {.server_name = name}).peer_name; };

  EXPECT_EQ(shown_to("API.shop.test"), "api.shop.test");
  EXPECT_EQ(shown_to("alias.test"), "api.shop.test");
  EXPECT_EQ(shown_to("www.shop.test"), "*.shop.test");
  for (const char* name : {"a.b.shop.test", "shop.test", "other.test", ""})
    EXPECT_EQ(shown_to(name), "default.test") << name;
}

TEST(TlsListener, WithAClientCaAdmitsOnlyItsCertificates) {
  const Authority clients;
  const Identity stranger = authority().issue({"stranger"});
  TestGateway gateway(listener_with("certificates: [" + pair_of(authority().issue({"default.test"})) + ", " +
                                    pair_of(local_identity()) + "], client_ca: '" + clients.ca() + "'"));

  for (const int version : {tls_1_2, tls_1_3}) {
    EXPECT_TRUE(is_served(gateway, {.identity = clients.issue({"member"}), .version = version}));
    EXPECT_FALSE(is_served(gateway, {.identity = clients.issue({"expired"}, -1), .version = version}));
    EXPECT_FALSE(is_served(gateway, {.identity = stranger, .version = version}));
    EXPECT_FALSE(is_served(gateway, {.version = version}));
  }
}

TEST(TlsListener, DoesNotResetARefusedClientThatIsStillSending) {
  TestGateway gateway(
      listener_with("certificates: [" + pair_of(local_identity()) + "], client_ca: " + authority().ca()));
  const std::string more_than_sockets_hold(std::size_t{32} << 20, 'x');
  Socket client = gateway.connect();
  client.connect_tls({.version = tls_1_3});

  EXPECT_TRUE(client.send(more_than_sockets_hold));
  EXPECT_TRUE(client.ends());
}

TlsSession session_of(const TestGateway& gateway, const ClientTls& tls) {
  Client client = gateway.client({.tls = tls});
  client.get();
  return client.socket().tls_session();
}

TEST(TlsListener, ResumesSessionsAcrossWorkersAndReloads) {
  TestGateway gateway(respond_with("ok") + tls_listener());
  for (const int version : {tls_1_2, tls_1_3}) {
    for (int round = 0; round < 4; ++round) {
      const TlsSession session = session_of(gateway, {.version = version});
      ASSERT_TRUE(gateway.daemon().reload().ok());
      EXPECT_TRUE(settled(gateway, {.version = version, .resume = session}).resumed);
    }
  }
}

TEST(TlsListener, AnOldSessionDoesNotGetPastANewClientCa) {
  const Authority before;
  const Authority after;
  const std::string keys = "certificates: [" + pair_of(local_identity()) + "], client_ca: ";
  TestGateway gateway(listener_with(keys + before.ca()));
  ClientTls member{.identity = before.issue({"member"})};
  member.resume = session_of(gateway, member);

  ASSERT_TRUE(gateway.reload(listener_with(keys + after.ca())).ok());

  EXPECT_FALSE(is_served(gateway, member));
}

TEST(TlsListener, ServesARenewedCertificateWithoutARestart) {
  const Identity site = authority().issue({"old.test"}, 10);
  const Identity renewed = authority().issue({"new.test"}, 90);
  TestGateway gateway(respond_with("ok") + tls_listener(site) + "server: {watch_config: true}");
  auto days_left = [&] {
    const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
    return (gateway.metric("certificate_expiry_timestamp_seconds{file=\"" + site.cert + "\"}") -
            now.count()) /
           86400;
  };
  Client earlier = gateway.client({.tls = ClientTls{}});
  EXPECT_NEAR(days_left(), 10, 1);

  replace_file(site.key, read_file(renewed.key));
  replace_file(site.cert, read_file(renewed.cert));

  EXPECT_TRUE(eventually([&] { return settled(gateway).peer_name == "new.test" && days_left() > 89; }));
  EXPECT_EQ(earlier.get().summary(), "200 ok");
}

TEST(TlsListener, KeepsTheOldPairWhenTheKeyDoesNotMatch) {
  const Identity site = authority().issue({"old.test"});
  TestGateway gateway(respond_with("ok") + tls_listener(site));
  replace_file(site.key, read_file(local_identity().key));

  EXPECT_THAT(gateway.daemon().reload().errors, Contains(HasSubstr(site.key)));
  EXPECT_EQ(settled(gateway).peer_name, "old.test");
}

TEST(TlsListener, NamesAFileThatItCannotUse) {
  TempDir dir;
  const std::string junk = dir.write("junk.pem", "not a certificate");
  const Identity& good = local_identity();

  EXPECT_THAT(start_error(respond_with("ok") + tls_listener({junk, good.key})), HasSubstr("junk.pem"));
  EXPECT_THAT(start_error(respond_with("ok") + tls_listener({good.cert, "absent.key"})),
              HasSubstr("absent.key"));
}

TEST(TlsListener, TellsAPlainClientWhatIsWrong) {
  const Reply reply = TestGateway(respond_with("ok") + tls_listener()).get();

  EXPECT_EQ(reply.status, 400);
  EXPECT_THAT(reply.body, AnyOf(HasSubstr("TLS"), HasSubstr("HTTPS")));
}

TEST(TlsListener, EndsAStalledHandshake) {
  TestGateway gateway(respond_with("ok") + tls_listener() + "server: {header_timeout: 50ms}");
  Socket client = gateway.connect();
  client.send("\x16\x03\x01");

  EXPECT_NO_THROW(client.read_to_end());
}

TEST(TlsListener, ASessionEndsWithItsClientsCertificate) {
  TestGateway gateway(
      listener_with("certificates: [" + pair_of(local_identity()) + "], client_ca: " + authority().ca()));
  const Identity brief = authority().issue({"member"}, 4s);
  std::vector<ClientTls> members;
  for (const int version : {tls_1_2, tls_1_3}) {
    ClientTls member{.identity = brief, .version = version};
    member.resume = session_of(gateway, member);
    ASSERT_TRUE(settled(gateway, member).resumed);
    // A ticket that a resumed session gives lasts no longer.
    member.resume = session_of(gateway, member);
    members.push_back(member);
  }

  ASSERT_TRUE(eventually([&] { return !is_served(gateway, {.identity = brief}); }));

  for (const ClientTls& member : members) EXPECT_FALSE(is_served(gateway, member)) << member.version;
}

TEST(TlsListener, GivesEachClientACertificateThatItCanUse) {
  const Identity rsa = authority().issue({"rsa", "site.test"}, 24h, Authority::KeyType::rsa);
  const Identity ecdsa = authority().issue({"ecdsa", "site.test"});
  TestGateway gateway(listener_with("certificates: [" + pair_of(rsa) + ", " + pair_of(ecdsa) + "]"));

  for (const int version : {tls_1_2, tls_1_3}) {
    for (const char* name : {"site.test", ""}) {
      const auto given = [&](const char* signatures) {
        return settled(gateway, {.server_name = name, .version = version, .signatures = signatures})
            .peer_name;
      };
      EXPECT_EQ(given("ECDSA+SHA256"), "ecdsa");
      EXPECT_EQ(given("RSA-PSS+SHA256"), "rsa");
    }
  }
}

}  // namespace
}  // namespace tidegate::test
