#include <fstream>

#include <boost/json.hpp>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "support/traffic.hpp"
#include "tidegate/net/socket.hpp"

namespace tidegate::test {

namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

TEST(ConfigEdit, IsNotReadHalfWayEvenWithoutTheWatch) {
  TestGateway gateway(respond_with("old"));
  std::ofstream editor(gateway.file());
  editor << gateway.render(respond_with("half")) << std::flush;

  EXPECT_THAT(gateway.daemon().reload().errors, Contains(HasSubstr("being written")));
  editor.close();
  EXPECT_TRUE(gateway.daemon().reload().ok());
}

TEST(ConfigEdit, OfTheFilesTimeAloneBlocksNoReload) {
  TestGateway gateway(respond_with("ok"));
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {0, UTIME_NOW}}};
  ASSERT_EQ(utimensat(AT_FDCWD, gateway.file().c_str(), times.data(), 0), 0);

  EXPECT_TRUE(eventually([&] { return gateway.daemon().reload().ok(); }));
}

TEST(ConfigEdit, ThatSwapsRoutesIsAChange) {
  const char* routes = "routes: [{name: $1, respond: {}}, {name: $2, respond: {}}]";
  TestGateway gateway(yaml(routes, "a", "b"));

  EXPECT_THAT(gateway.reload(yaml(routes, "b", "a")).changed, testing::ElementsAre("route order"));
}

TEST(ConfigEdit, ThatDropsAnApiKeyFilterStillMasksItsKeys) {
  TestGateway gateway(respond_behind("{api_key: {query: key}}") + "consumers: {acme: {api_keys: sesame}}");
  ASSERT_TRUE(gateway.reload(respond_with("open")).ok());

  gateway.get("/?key=sesame");

  EXPECT_THAT(boost::json::serialize(gateway.access_log().at(0)), Not(HasSubstr("sesame")));
}

TEST(ListeningSocket, SharesItsPortOnlyWithTheOneThatReplacesIt) {
  const Descriptor old = net::listen_on({"127.0.0.1", 0});
  const net::HostPort address{"127.0.0.1", net::local_port(old.get())};

  const Descriptor next = net::listen_on(address, {old.get()});

  EXPECT_EQ(net::local_port(next.get()), address.port);
  EXPECT_THROW(net::listen_on(address), std::runtime_error);
}

TEST(ConfigSlip, IsNamed) {
  EXPECT_THAT(start_error("routes: []\rfilters: []\n"), HasSubstr("carriage return"));
  EXPECT_THAT(start_error("```yaml\nroutes: []\n```\n"), HasSubstr("code fence"));
  EXPECT_THAT(start_error("routes:\u00a0[]\n"), HasSubstr("non-breaking space"));
  EXPECT_THAT(start_error("routes: [{name: a, respond: {}, match: {headers: {X-A: {id}}}}]"),
              HasSubstr("quotes"));
  EXPECT_THAT(start_error("routes: [{name: \"a\\_b\", respond: {}}]"),
              testing::AnyOf("", HasSubstr("UTF-8")));
  EXPECT_THAT(start_error("log: {access: stderr}"), HasSubstr("./stderr"));
}

TEST(ConfigValue, OfAMegabyteWithoutQuotesLoads) {
  const std::string body(1 << 20, '$');

  EXPECT_TRUE(TestGateway("routes:\n- name: all\n  respond:\n    body: " + body + "\n").get().body == body);
}

}  // namespace

}  // namespace tidegate::test
