#include "../../src/discovery/consul_reply.hpp"
#include "../../src/discovery/dns_client.hpp"
#include "../../src/discovery/endpoint_slice.hpp"
#include "../../src/discovery/eureka.hpp"
#include "../../src/discovery/kubernetes_reply.hpp"
#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "tidegate/kubernetes/translate.hpp"

namespace tidegate::test {

namespace {

namespace json = boost::json;
using discovery::ConsulReply;

/// Those of a list or of a watch, which has an event on each line.
std::vector<json::value> objects_in(std::string_view text) {
  std::vector<json::value> objects;
  while (!text.empty()) {
    const json::value line = discovery::parse_objects(take_until(text, '\n'));
    if (const json::value& object = value_at(line, {"object"}); !object.is_null()) objects.push_back(object);
    for (const json::value& item : items_at(line, {"items"})) objects.push_back(item);
  }
  return objects;
}

void check_answer(const discovery::Answer& answer) {
  for (const discovery::Instance& instance : answer.instances) {
    require(instance.weight <= discovery::Instance::max_weight, "a weight is within its bound");
    // The state file holds it as text, and one bad address spoils that whole file.
    std::optional<discovery::EndpointAddress> again;
    unless_refused<config::Invalid>(
        [&] { again = discovery::EndpointAddress::parse(instance.address.text()); });
    require(again.has_value(), "an instance's address can be read back");
  }
}

void check_page_and_events(std::string_view text) {
  unless_refused<std::runtime_error>(
      [&] { require(!discovery::ObjectPage(text, {}).version.empty(), "a watch can start from a list"); });
  while (!text.empty()) {
    unless_refused<std::runtime_error>([line = take_until(text, '\n')] {
      const discovery::WatchEvent event(line);
      require(
          discovery::version_of(event.object).empty() == (event.type == discovery::WatchEvent::Type::expired),
          "a watch can resume from an event");
    });
  }
}

}  // namespace

void fuzz_srv_reply(std::string_view input) {
  const std::vector<unsigned char> reply(input.begin(), input.end());
  unless_refused<std::runtime_error>([&] { check_answer(discovery::parse_srv_reply(reply)); });
}

void fuzz_registry_reply(std::string_view input) {
  const http_client::Response reply = reply_in(input);
  for (const auto kind : {ConsulReply::Kind::health, ConsulReply::Kind::catalog}) {
    unless_refused<std::runtime_error>([&] {
      const ConsulReply consul(kind, reply);
      require(consul.index > 0, "the next query can block");
      check_answer(consul.with_tags({}));
      check_answer(consul.with_tags({"v1"}));
    });
  }
  for (const bool use_hostnames : {false, true}) {
    unless_refused<std::runtime_error>([&] {
      for (const auto& entry : discovery::applications_in(reply.body, use_hostnames))
        check_answer(entry.second);
    });
  }
  check_page_and_events(reply.body);
  discovery::EndpointSlices slices;
  for (const json::value& object : objects_in(reply.body)) {
    slices.emplace(text_at(object, {"metadata", "name"}), object);
    discovery::ports_of_service(object);
  }
  check_answer(discovery::instances_in(slices, std::nullopt));
  check_answer(discovery::instances_in(slices, "web", false));
}

void fuzz_kubernetes_objects(std::string_view input) {
  static const auto of_files = load_text("discovery: {kubernetes: {}}\nkubernetes: {}").snapshot;
  kubernetes::Objects objects;
  for (const json::value& content : objects_in(input)) {
    for (const kubernetes::KindInfo& info : kubernetes::kinds) {
      if (info.name != text_at(content, {"kind"})) continue;
      const auto object =
          std::make_shared<kubernetes::Object>(info.kind, kubernetes::reduced(info.kind, content));
      objects[*object] = object;
    }
  }
  const kubernetes::Translation first = kubernetes::translate(of_files, objects);
  require(first.config != nullptr, "no object spoils the whole config");
  config::to_json(first.config->options);
  require(kubernetes::translate(of_files, objects, {}, first.config.get()).statuses == first.statuses,
          "the same objects get the same statuses");
  for (const auto& [id, status] : first.statuses)
    kubernetes::status_changes(*objects.at(id), status.members, *of_files->options.kubernetes, 0);
}

}  // namespace tidegate::test
