#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "discovered.hpp"
#include "tidegate/base/text.hpp"

namespace tidegate::test {
namespace {

namespace json = boost::json;
using testing::HasSubstr;

/// What a real API server gives only rarely, or never. The suite in tests/e2e has the real one.
class ScriptedApiServer : public Discovered {
 protected:
  static json::object slice(const Backend& backend, const std::string& version) {
    return {{"metadata",
             {{"name", "orders-1"},
              {"namespace", "shop"},
              {"resourceVersion", version},
              {"labels", {{"kubernetes.io/service-name", "orders"}}}}},
            {"ports", json::array{json::object{{"port", backend.port()}}}},
            {"endpoints", json::array{json::object{{"addresses", json::array{"127.0.0.1"}}}}}};
  }

  static std::string page(const json::array& items, const std::string& next = "") {
    return serialize(
        json::object{{"metadata", {{"resourceVersion", "10"}, {"continue", next}}}, {"items", items}});
  }

  static std::string event(const std::string& type, const json::object& object) {
    return serialize(json::object{{"type", type}, {"object", object}}) + "\n";
  }

  /// Answers each request with the next body, a byte at a time, and then hangs.
  void script(const std::vector<std::string>& bodies) {
    server.set_handler([bodies](Exchange& exchange) {
      exchange.send_head(200);
      if (static_cast<std::size_t>(exchange.index()) >= bodies.size()) return hang()(exchange);
      for (const char byte : bodies[exchange.index()]) exchange.send({&byte, 1});
      exchange.finish();
    });
  }

  std::string config() const {
    return yaml("discovery: {kubernetes: {url: \"http://$1\"}}\n", server) +
           discovering("kubernetes: shop/orders");
  }
  std::string target(std::size_t index) const { return server.requests().at(index).target; }

  Backend server;
};

TEST_F(ScriptedApiServer, AWatchResumesFromABookmarkAndListsAgainAfterA410) {
  const LogCapture log;
  script({page({}, "a b"), page({slice(a, "9")}),
          event("MODIFIED", slice(b, "11")) + event("BOOKMARK", {{"metadata", {{"resourceVersion", "15"}}}}),
          event("ERROR", {{"kind", "Status"}, {"code", 410}}), page({slice(c, "20")})});
  const TestGateway gateway(config());
  ASSERT_TRUE(server.await(6));
  EXPECT_TRUE(comes_to_answer(gateway, "200 c"));
  EXPECT_EQ(target(0), "/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices?limit=500");
  EXPECT_THAT(target(1), testing::EndsWith("&continue=a%20b"));
  EXPECT_THAT(target(2), testing::EndsWith("resourceVersion=10"));
  EXPECT_THAT(target(3), testing::EndsWith("resourceVersion=15"));
  EXPECT_EQ(target(4), target(0));
  EXPECT_EQ(lines_with(log, "fails"), 0);
}

TEST_F(ScriptedApiServer, NonsenseEmptiesNothingAndIsOneOutage) {
  const LogCapture log;
  const std::string list = page({slice(a, "9")});
  script({list, "nonsense\n", page({1}), list, event("DELETED", {}), list, ""});
  const TestGateway gateway(config());
  ASSERT_TRUE(server.await(8));
  EXPECT_EQ(gateway.get().summary(), "200 a");
  EXPECT_THAT(shown(gateway, "upstreams/app/discovery/error"), HasSubstr("ended at once"));
  EXPECT_EQ(lines_with(log, "kubernetes fails"), 1);
}

TEST_F(ScriptedApiServer, AnEventMayFillItsBoundAndNoMore) {
  constexpr std::size_t bound = 16 * 1024 * 1024;
  const auto padded = [](std::string line, std::size_t size) {
    return line.insert(0, size + 1 - line.size(), ' ');
  };
  const std::vector<std::string> bodies{page({slice(a, "9")}),
                                        padded(event("MODIFIED", slice(b, "11")), bound) +
                                            padded(event("MODIFIED", slice(c, "12")), bound + 1)};
  server.set_handler([bodies](Exchange& exchange) {
    if (static_cast<std::size_t>(exchange.index()) >= bodies.size()) return hang()(exchange);
    exchange.reply({.body = bodies[exchange.index()]});
  });
  const TestGateway gateway(config());
  ASSERT_TRUE(source_is(gateway, "failing"));
  EXPECT_THAT(shown(gateway, "upstreams/app/discovery/error"), HasSubstr("too large"));
  EXPECT_TRUE(comes_to_answer(gateway, "200 b"));
}

TEST_F(ScriptedApiServer, IsLeftAloneForAsLongAsItAsks) {
  server.set_handler(answer_with({429, {{"Retry-After", "1"}}, "{}"}));
  const auto began = std::chrono::steady_clock::now();
  const TestGateway gateway(config());
  ASSERT_TRUE(server.await(2));
  EXPECT_GE(std::chrono::steady_clock::now() - began, 900ms);
}

TEST_F(ScriptedApiServer, GetsNoStatusForAsLongAsItAsks) {
  const auto patches = [&] { return std::ranges::count(server.requests(), "PATCH", &Request::method); };
  server.set_handler([](Exchange& exchange) {
    const Request& request = exchange.read_all();
    if (request.method == "PATCH") return exchange.reply({429, {{"Retry-After", "1"}}, "{}"});
    if (contains(request.target, "watch=1")) return hang()(exchange);
    if (contains(request.target, "/leases")) return exchange.reply({.body = "{}"});
    json::array items;
    if (contains(request.target, "/gatewayclasses"))
      items.push_back(json::parse(R"({"metadata": {"name": "ours", "resourceVersion": "1"},
                                      "spec": {"controllerName": "tidegate.dev/gateway"}})"));
    exchange.reply({.body = page(items)});
  });
  const auto began = std::chrono::steady_clock::now();
  const TestGateway gateway(yaml("discovery: {kubernetes: {url: \"http://$1\"}}\nkubernetes: {}\n", server));
  ASSERT_TRUE(eventually([&] { return patches() >= 2; }));
  EXPECT_GE(std::chrono::steady_clock::now() - began, 900ms);
}

TEST_F(ScriptedApiServer, GetsNoBidForTheLeaseForAsLongAsItAsks) {
  const auto is_for_lease = [](const Request& request) { return contains(request.target, "/leases"); };
  server.set_handler([is_for_lease](Exchange& exchange) {
    const Request& request = exchange.read_all();
    if (is_for_lease(request)) return exchange.reply({429, {{"Retry-After", "3"}}, "{}"});
    if (contains(request.target, "watch=1")) return hang()(exchange);
    exchange.reply({.body = page({})});
  });
  const auto began = std::chrono::steady_clock::now();
  const TestGateway gateway(yaml("discovery: {kubernetes: {url: \"http://$1\"}}\nkubernetes: {}\n", server));
  ASSERT_TRUE(eventually([&] { return std::ranges::count_if(server.requests(), is_for_lease) >= 2; }));
  EXPECT_GE(std::chrono::steady_clock::now() - began, 2900ms);
}

}  // namespace
}  // namespace tidegate::test
