#include "cluster.hpp"

#include <boost/json.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/files.hpp"
#include "tidegate/net/base64.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::test {

namespace json = boost::json;

namespace {

json::value json_of(const config::Node& node) {
  using Shape = config::Node::Kind;
  json::value value;
  if (node.kind == Shape::map) {
    json::object& members = value.emplace_object();
    for (const auto& entry : node.entries) members[entry.key] = json_of(*entry.value);
  } else if (node.kind == Shape::list) {
    json::array& items = value.emplace_array();
    for (const auto& item : node.items) items.push_back(json_of(*item));
  } else if (node.kind == Shape::scalar) {
    if (node.is_plain) value = parse_json(node.text);
    if (value.is_null()) value = node.text;
  }
  return value;
}

}  // namespace

json::value json_of_yaml(std::string_view text) {
  config::TreeSize size;
  std::vector<config::Problem> problems;
  const auto root = config::parse_yaml(text, 0, size, problems);
  if (!problems.empty()) throw std::runtime_error(fmt::format("{} in {}", problems.front().message, text));
  return json_of(*root);
}

Cluster::Cluster() {
  configure("kubernetes: {}");
  put(Kind::gateway_class, "tidegate", "{controllerName: tidegate.dev/gateway}");
  put_gateway("edge/main",
              "{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}");
  for (const char* name : {"shop/a", "shop/b", "shop/c"})
    put(Kind::service, name, "{ports: [{name: web, port: 80}]}");
}

void Cluster::put_whole(Kind kind, std::string_view key, json::value object) {
  const ObjectId id = ObjectId::of(kind, key);
  json::value& metadata = object.as_object()["metadata"];
  if (metadata.is_null()) metadata.emplace_object();
  auto& stored = objects[id];
  metadata.as_object()["name"] = id.name;
  metadata.as_object()["namespace"] = id.namespace_name;
  metadata.as_object()["generation"] =
      stored ? integer_at(stored->whole, {"metadata", "generation"}).value() + 1 : 1;
  metadata.as_object()["creationTimestamp"] = stored ? std::string(stored->metadata("creationTimestamp"))
                                                     : kubernetes::timestamp_of(clock_ += 1'000'000);
  stored = std::make_shared<kubernetes::Object>(kind, kubernetes::reduced(kind, object));
  is_translated_ = false;
}

void Cluster::put(Kind kind, std::string_view key, std::string_view spec, std::string_view metadata) {
  put_whole(kind, key, json::object{{"spec", json_of_yaml(spec)}, {"metadata", json_of_yaml(metadata)}});
}

void Cluster::remove(Kind kind, std::string_view key) {
  objects.erase(ObjectId::of(kind, key));
  is_translated_ = false;
}

void Cluster::put_gateway(std::string_view key, std::string_view listeners, std::string_view more) {
  put(Kind::gateway, key,
      fmt::format("{{gatewayClassName: tidegate, listeners: [{}], {}}}", listeners, more));
}

void Cluster::put_route(std::string_view key, std::string_view rules, std::string_view more) {
  put(Kind::http_route, key,
      fmt::format("{{parentRefs: [{{name: main, namespace: edge}}], rules: [{}], {}}}", rules, more));
}

void Cluster::put_secret(std::string_view key, const Identity& identity) {
  json::object secret;
  secret["data"] = {{"tls.crt", net::encode_base64(read_file(identity.cert))},
                    {"tls.key", net::encode_base64(read_file(identity.key))}};
  put_whole(Kind::secret, key, secret);
}

void Cluster::configure(std::string_view text) {
  const auto read = [whole = fmt::format("discovery: {{kubernetes: {{}}}}\n{}", text)] { return whole; };
  const gateway::Loaded loaded = gateway::load(config::Document{"main.yaml", "", "", read},
                                               config::Secrets::required, gateway::Findings::errors);
  if (!loaded.snapshot) throw std::runtime_error(fmt::to_string(fmt::join(loaded.errors, "\n")));
  of_files_ = loaded.snapshot;
  is_translated_ = false;
}

const kubernetes::Translation& Cluster::translation() {
  if (!std::exchange(is_translated_, true))
    translation_ = kubernetes::translate(of_files_, objects, bind_failures, translation_.config.get());
  return translation_;
}

gateway::Explanation Cluster::explain(std::string url, config::Named<std::string> headers,
                                      std::string method) {
  const routing::SampleRequest request{url.starts_with('/') ? "http://any.test" + url : std::move(url),
                                       std::move(method), std::move(headers)};
  const gateway::Snapshot& config = *translation().config;
  gateway::Explanation explanation;
  net::Worker("explain").call([&] { explanation = gateway::explain(config, request); });
  return explanation;
}

std::string Cluster::answer(std::string url, config::Named<std::string> headers, std::string method) {
  const gateway::Explanation found = explain(std::move(url), std::move(headers), std::move(method));
  if (!found.refusal.empty()) return found.refusal.substr(0, found.refusal.find(':'));
  return found.outcome.empty() ? found.upstream : found.outcome;
}

json::value Cluster::route(std::string_view name) {
  for (const auto& each : translation().config->options.routes) {
    if (each->name == name) return json::parse(config::to_json(*each));
  }
  return nullptr;
}

json::value Cluster::upstream(std::string_view name) {
  const TextSet nothing;
  for (const auto& each : translation().config->options.upstreams) {
    if (each.first == name) return json::parse(config::to_json(*each.second, &nothing));
  }
  return nullptr;
}

json::value Cluster::status(Kind kind, std::string_view key) {
  const auto found = translation().statuses.find(ObjectId::of(kind, key));
  return found != translation().statuses.end() ? json::value(found->second.members) : nullptr;
}

std::string Cluster::verdict(Kind kind, std::string_view key, std::string_view type, std::string_view under) {
  const json::value whole = status(kind, key);
  for (const json::value& condition : items_at(whole.at_pointer(under), {"conditions"})) {
    if (text_at(condition, {"type"}) == type)
      return fmt::format("{} {}", text_at(condition, {"status"}), text_at(condition, {"reason"}));
  }
  return "absent";
}

std::string Cluster::route_verdict(std::string_view key, std::string_view type) {
  return verdict(Kind::http_route, key, type, "/parents/0");
}

std::string Cluster::fault(Kind kind, std::string_view key) {
  return translation().statuses.at(ObjectId::of(kind, key)).fault;
}

}  // namespace tidegate::test
