#include <boost/json.hpp>
#include <fmt/format.h>

#include "cluster.hpp"

namespace tidegate::test {
namespace {

namespace json = boost::json;

class ClusterStatus : public Cluster {
 protected:
  static constexpr Micros day = 86'400'000'000;

  ClusterStatus() { put_route("shop/r", "{backendRefs: [{name: a, port: 80}]}"); }

  /// Does what the writer and the API server do, and gives what was changed.
  json::object write(Kind kind, std::string_view key, Micros now) {
    const ObjectId id = ObjectId::of(kind, key);
    json::object changes = kubernetes::status_changes(*objects.at(id), translation().statuses.at(id).members,
                                                      translation().config->options.kubernetes.value(), now);
    store(kind, key, changes);
    return changes;
  }

  void store(Kind kind, std::string_view key, const json::object& members) {
    auto& object = objects.at(ObjectId::of(kind, key));
    json::value whole = object->whole;
    if (object->status().is_null()) whole.as_object()["status"].emplace_object();
    for (const auto& member : members) whole.at("status").as_object()[member.key()] = member.value();
    object = std::make_shared<kubernetes::Object>(kind, whole);
  }
};

TEST_F(ClusterStatus, NothingIsWrittenTwice) {
  for (const auto& [kind, key] : {std::pair(Kind::gateway_class, "tidegate"),
                                  {Kind::gateway, "edge/main"},
                                  {Kind::http_route, "shop/r"}}) {
    const std::uint64_t fingerprint = objects.at(ObjectId::of(kind, key))->fingerprint;
    EXPECT_FALSE(write(kind, key, day).empty());
    EXPECT_TRUE(write(kind, key, 2 * day).empty());
    EXPECT_EQ(objects.at(ObjectId::of(kind, key))->fingerprint, fingerprint);
  }
}

TEST_F(ClusterStatus, AConditionKeepsItsTimeUntilItTurns) {
  write(Kind::http_route, "shop/r", day);
  remove(Kind::service, "shop/a");
  const json::value changes = write(Kind::http_route, "shop/r", 2 * day);
  EXPECT_EQ(changes.at_pointer("/parents/0/conditions/0/lastTransitionTime"), "1970-01-02T00:00:00Z");
  EXPECT_EQ(changes.at_pointer("/parents/0/conditions/1/lastTransitionTime"), "1970-01-03T00:00:00Z");
}

TEST_F(ClusterStatus, OthersEntriesStayAndItsOwnStaleOnesGo) {
  configure("kubernetes: {gateways: [edge/main, edge/gone]}");
  store(Kind::http_route, "shop/r",
        json_of_yaml(R"({parents: [
      {controllerName: example.com/other, parentRef: {name: theirs}},
      {controllerName: tidegate.dev/gateway, parentRef: {kind: Gateway, name: gone, namespace: edge}},
      {controllerName: tidegate.dev/gateway, parentRef: {kind: Gateway, name: inner, namespace: edge}}]})")
            .as_object());
  const json::value changes = write(Kind::http_route, "shop/r", day);
  std::vector<std::string_view> names;
  for (const json::value& entry : items_at(changes, {"parents"}))
    names.push_back(text_at(entry, {"parentRef", "name"}));
  EXPECT_THAT(names, testing::ElementsAre("theirs", "inner", "main"));

  store(
      Kind::gateway, "edge/main",
      json_of_yaml("{conditions: [{type: example.com/Dns}, {type: Accepted, status: Unknown}]}").as_object());
  const json::array conditions = write(Kind::gateway, "edge/main", day).at("conditions").as_array();
  EXPECT_EQ(conditions.size(), 3);
  EXPECT_EQ(conditions.at(0).at("type"), "example.com/Dns");
  EXPECT_EQ(conditions.at(1).at("status"), "True");
}

TEST_F(ClusterStatus, InItsOwnEntryOnlyItsOwnStaleConditionsGo) {
  json::value stored = write(Kind::http_route, "shop/r", day);
  for (const char* type : {"PartiallyInvalid", "example.com/Seen"})
    stored.at_pointer("/parents/0/conditions").as_array().push_back(json::object{{"type", type}});
  store(Kind::http_route, "shop/r", stored.as_object());
  const json::value changes = write(Kind::http_route, "shop/r", day);
  EXPECT_EQ(changes.at_pointer("/parents/0/conditions").as_array().size(), 3);
  EXPECT_EQ(changes.at_pointer("/parents/0/conditions/2/type"), "example.com/Seen");
}

TEST_F(ClusterStatus, AnotherControllersRouteIsNotTouched) {
  put(Kind::http_route, "shop/theirs", "{parentRefs: [{name: other}]}");
  EXPECT_TRUE(write(Kind::http_route, "shop/theirs", day).empty());
}

TEST_F(ClusterStatus, TheFilesKeysAreChecked) {
  for (const auto& entry :
       config::Named<std::string>{{"{controller: tidegate}", "a domain and a path"},
                                  {"{gateways: [main]}", "NAMESPACE/NAME"},
                                  {"{namespaces: [a], gateways: [b/main]}", "none of the namespaces"},
                                  {"{bind: everywhere}", "not an IP address"},
                                  {"{port_offset: 65500}", "past 65535"},
                                  {"{publish: {service: a/b, addresses: [c]}}", "cannot be combined"},
                                  {"{proxy_protocol: true}", "trusted_proxies"}}) {
    EXPECT_THAT([&] { configure("kubernetes: " + entry.first); },
                testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(entry.second)));
  }
}

}  // namespace
}  // namespace tidegate::test
