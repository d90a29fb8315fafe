#include "commands.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

#include "json_body.hpp"
#include "replies.hpp"
#include "tidegate/gateway/explain.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::admin {

namespace json = boost::json;

namespace {

routing::SampleRequest question_in(std::string_view body) {
  routing::SampleRequest question;
  const std::map<std::string_view, std::string*> texts = {{"url", &question.url},
                                                          {"method", &question.method},
                                                          {"listener", &question.listener},
                                                          {"client", &question.client},
                                                          {"certificate", &question.certificate}};
  for (const auto& member : object_in(body)) {
    const std::string_view key = member.key();
    if (member.value().is_null() || member.value() == "") continue;
    if (key == "headers" && member.value().is_object()) {
      for (const auto& header : member.value().get_object()) {
        const json::array* repeated = header.value().if_array();
        for (const json::value& value : repeated != nullptr
                                            ? std::span<const json::value>(repeated->data(), repeated->size())
                                            : std::span<const json::value>(&header.value(), 1))
          question.headers.emplace_back(header.key(), text_of(value, header.key()));
      }
    } else if (texts.contains(key)) {
      *texts.at(key) = text_of(member.value(), key);
    } else {
      throw config::Invalid(fmt::format(
          "\"{}\" is not url, method, listener, client, certificate or an object of headers", key));
    }
  }
  return question;
}

void force_breaker(resilience::Breaker& breaker, std::string_view owner, std::string_view body,
                   http::Exchange& exchange) {
  using resilience::Breaker;
  const std::size_t force =
      config::Choice{Breaker::force_names}.index_of(text_of(object_in(body)["force"], "force"));
  record_action(exchange, fmt::format("{}: breaker set to {}", owner, Breaker::force_names[force]));
  breaker.force(static_cast<Breaker::Force>(force));
  reply_json(exchange, 200, json_object([&](JsonWriter& json) {
               json.member("force", Breaker::force_names[force]);
               json.member("state",
                           Breaker::state_names[static_cast<std::size_t>(breaker.status(net::now()).state)]);
             }));
}

void drain_endpoint(upstream::EndpointManager& manager, std::string_view address, std::string_view body,
                    http::Exchange& exchange) {
  const json::value drain = object_in(body)["drain"];
  if (!drain.is_bool()) throw config::Invalid("\"drain\" must be true or false");
  if (!manager.drain(address, drain.get_bool()))
    return reply_error(exchange, 404, "the upstream has no such endpoint");
  record_action(exchange, fmt::format("upstream {}: endpoint {} {}", manager.upstream()->name, address,
                                      drain.get_bool() ? "drained" : "undrained"));
  reply_json(exchange, 200, json_object([&](JsonWriter& json) { json.member("drain", drain.get_bool()); }));
}

}  // namespace

void explain_request(const gateway::Gateway& gateway, std::string_view body, http::Exchange& exchange) {
  reply_json(exchange, 200, gateway::explain(gateway.snapshot(), question_in(body)).json());
}

void command_upstream(const gateway::Gateway& gateway, std::string_view path, std::string_view body,
                      http::Exchange& exchange) {
  Arena& arena = exchange.request.headers.text;
  const std::string_view name = http::percent_decode(take_until(path, '/'), arena);
  upstream::EndpointManager* manager = gateway.endpoint_manager(std::string(name));
  if (manager == nullptr) return reply_error(exchange, 404, "there is no such upstream");
  if (path == "breaker")
    return force_breaker(manager->upstream()->breaker, fmt::format("upstream {}", name), body, exchange);
  if (take_until(path, '/') == "endpoints")
    return drain_endpoint(*manager, http::percent_decode(path, arena), body, exchange);
  reply_error(exchange, 404, "there is no such page");
}

void command_route(const gateway::Gateway& gateway, std::string_view path, std::string_view body,
                   http::Exchange& exchange) {
  const std::string_view name = http::percent_decode(take_until(path, '/'), exchange.request.headers.text);
  const auto& routes = gateway.snapshot().routes;
  const auto route =
      std::ranges::find_if(routes, [&](const auto& each) { return each->options->name == name; });
  if (route == routes.end()) return reply_error(exchange, 404, "there is no such route");
  if (path != "breaker") return reply_error(exchange, 404, "there is no such page");
  const auto& guards = (*route)->guards;
  if (!guards || !guards->breaker)
    return reply_error(exchange, 404, "the route has no breaker of its own; force its upstream's");
  force_breaker(*guards->breaker, fmt::format("route {}", name), body, exchange);
}

}  // namespace tidegate::admin
