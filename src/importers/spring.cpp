#include <algorithm>
#include <iterator>

#include "address.hpp"
#include "sources.hpp"
#include "spring_gateway.hpp"
#include "spring_guards.hpp"
#include "spring_properties.hpp"
#include "spring_route.hpp"
#include "spring_weights.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/routing/rewrite.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

/// A route in the short form `id=uri, predicate, ...`, as a map.
std::unique_ptr<Value> spelt_out(const Value& route) {
  const std::vector<std::string> parts = split_at_commas(route.text());
  const std::size_t equals = parts.empty() ? std::string::npos : find_in_text(parts.front(), "=");
  if (equals == std::string::npos)
    throw Broken(route.at, "a route takes keys such as id, uri and predicates");
  auto map = std::make_unique<Value>(route.at, true);
  map->add_member("id", route.at).set_text(parts.front().substr(0, equals));
  map->add_member("uri", route.at).set_text(parts.front().substr(equals + 1));
  for (auto part = parts.begin() + 1; part != parts.end(); ++part)
    map->add_member("predicates", route.at).add_item(route.at).set_text(*part);
  return map;
}

/// Spring passes over metadata that is no number.
double number_in(const Value& value) {
  return parse_number<double>(as_plain_text(value.scalar)).value_or(0);
}

class SpringReader {
 public:
  SpringReader(std::span<const Document> documents, const Request& request)
      : gateway_(documents, request, model_) {}

  Model read() && {
    model_.notes.attempt(Level::left_out, [&] { read_client_settings(); });
    for (const Value* map : settings_.maps) {
      for (const Value* route : (*map)["routes"].items()) add_definition(*route, {});
      for (const Value* route : (*map)["routes-map"].members()) add_definition(*route, route->name);
    }
    join_weighted(definitions_);
    for (SpringRoutes& definition : definitions_)
      std::ranges::move(definition.routes, std::back_inserter(model_.routes));
    if (const Value& locator = settings_["discovery.locator"]; !locator.is_empty())
      model_.notes.attempt(Level::left_out, [&] { add_spring_locator(gateway_, locator); });
    if (const Value& enabled = settings_["enabled"]; as_plain_text(enabled.text()) == "false")
      model_.notes.close(enabled.at, "the gateway is turned off");
    guard_refusing_routes(model_);
    gateway_.boot.expect_routes();

    settings_.skip({"httpclient.pool", "httpclient.wiretap", "httpserver.wiretap", "actuator",
                    "fail-on-route-definition-error", "globalcors.cors-configurations",
                    "globalcors.add-to-simple-url-handler-mapping", "x-forwarded.prefix-enabled",
                    "filter.local-response-cache.size", "filter.request-rate-limiter", "observability",
                    "route-filter-cache-enabled"});
    report_unread(*settings_.maps.back(), {}, model_.notes);
    return std::move(model_);
  }

 private:
  void read_client_settings() {
    const double response = milliseconds_in(settings_["httpclient.response-timeout"],
                                            milliseconds_in(settings_["http-client.read-timeout"], 0));
    const double connect = milliseconds_in(settings_["httpclient.connect-timeout"],
                                           milliseconds_in(settings_["http-client.connect-timeout"], 0));
    model_.upstream_defaults.set("timeouts", timeouts_of(connect, response));
    if (const Value& metrics = settings_["metrics"]; !metrics.is_empty() && metrics["enabled"].flag(true)) {
      metrics.skip();
      model_.add_admin_listener(metrics.at);
    }
    if (const Value& proxies = settings_["trusted-proxies"])
      model_.notes.leave_out(
          proxies.at, "trusted-proxies, which is a regex; list their addresses in server.trusted_proxies");
  }

  /// 0 stands for "not set", and less for "none".
  static Yaml timeouts_of(double connect, double response) {
    constexpr double day = 86400e3;
    constexpr double default_response = 30e3;
    const double wait = response < 0 ? day : response > 0 ? response : default_response;
    return Yaml::map({{"connect", only_if(connect > 0, duration_of(std::min(connect, wait)))},
                      {"response", only_if(response != 0, duration_of(wait))}});
  }

  void add_action(Route& route, SpringEffects& effects, const Value& definition) {
    const Value& uri = definition["uri"];
    const std::string usual = as_plain_text(trim(uri.text()));
    if (effects.reply || istarts_with(usual, "no:") ||
        (effects.status != 0 && istarts_with(usual, "forward:"))) {
      route.action =
          effects.reply
              ? effects.reply
              : Yaml::map({{"respond", Yaml::map({{"status", effects.status != 0 ? effects.status : 200}})}});
      return;
    }
    if (uri.is_empty()) throw Unsupported(definition.at, "the route has no uri");
    if (istarts_with(usual, "forward:"))
      throw Unsupported(uri.at, "the route leads to Java code in the gateway");
    const Address address = Address::parse(uri.text(), uri.at);
    const bool is_balanced = address.scheme == "lb" || address.scheme.starts_with("lb:");
    if (!is_balanced && !address.is_http())
      throw Unsupported(uri.at, fmt::format("the scheme {} needs Java", address.scheme));
    Definition upstream =
        is_balanced
            ? gateway_.boot.upstream_of(at_fallbacks(address.host(), uri.at),
                                        address.scheme == "lb:https" || address.scheme == "lb:wss", uri.at)
            : upstream_at(address, uri.at);
    if (address.is_secure() && settings_["httpclient.ssl.use-insecure-trust-manager"].flag())
      upstream.settings.set("tls", "verify", false);

    route.action.set("upstream", model_.add_upstream(std::move(upstream)));
    const Value& metadata = definition["metadata"];
    const Yaml limit = effects.call_settings.get("timeouts");
    effects.call_settings.set("timeouts", timeouts_of(number_in(metadata["connect-timeout"]),
                                                      number_in(metadata["response-timeout"])));
    if (limit) effects.call_settings.set("timeouts", "response", limit.get("response"));
    gateway_.add_forwarding(
        route, effects, is_balanced ? std::string(routing::Rewrite::endpoint_host) : address.host_header());
  }

  void add_definition(const Value& definition, const std::string& key) {
    if (definition.kind != Value::Kind::map) return add_definition(*spelt_out(definition), key);
    Route common{as_plain_text(definition["id"].text(
                     key.empty() ? fmt::format("route-{}", definitions_.size() + 1) : key)),
                 definition.at};
    SpringPredicates predicates;
    const std::vector<SpringCall> filters = SpringCall::all_in(definition["filters"]);
    bool is_enabled = true;
    common.rank = {0, std::ssize(definitions_)};
    common.notes.attempt(Level::closed, [&] {
      common.rank.front() = definition["order"].integer(0);
      is_enabled = definition["enabled"].flag(true);
    });
    for (const SpringCall& predicate : SpringCall::all_in(definition["predicates"]))
      predicates.add(predicate, model_, common.notes);
    definition.skip({"uri", "metadata"});
    // A misspelt key may have been meant to narrow or guard it.
    report_unread(definition, "the route " + common.name, common.notes, Level::closed);
    definition.skip();
    SpringRoutes& made =
        definitions_.emplace_back(SpringRoutes{{}, predicates.weight_group, predicates.weight});
    if (predicates.has_expired)
      model_.notes.note(definition.at,
                        fmt::format("the route {} is gone, since its time has passed", common.name));
    if (!is_enabled || predicates.has_expired) return;

    const std::string base_path =
        as_plain_text(http::without_final_slash(gateway_.boot["spring.webflux.base-path"].text()));
    for (const std::string& pattern :
         predicates.patterns.empty() ? std::vector<std::string>{"/**"} : predicates.patterns) {
      if (!pattern.starts_with('/')) {
        model_.notes.leave_out(
            definition.at,
            fmt::format("the pattern {}, which matches nothing without a slash at its start", pattern));
        continue;
      }
      const PathCondition path = PathCondition::of(
          http::with_first_slash(base_path + pattern),
          predicates.takes_final_slash ? PathCondition::Dialect::spring : PathCondition::Dialect::ant);
      Route& route = made.routes.emplace_back(common);
      route.match = Yaml::map({{"hosts", predicates.conditions.get("hosts")}});
      route.match.merge(path.match);
      route.match.merge(predicates.conditions);
      SpringEffects effects = gateway_.effects_of(filters, route, path, definition["metadata"]);
      effects.notes.attempt(Level::closed, [&] { add_action(route, effects, definition); });
      route.filters = std::move(effects.filters.filters);
      route.notes.append(effects.notes);
    }
  }

  Model model_;
  SpringGateway gateway_;
  const Layers& settings_ = gateway_.settings;
  std::vector<SpringRoutes> definitions_;
};

}  // namespace

Model read_spring(std::span<const Document> documents, const Request& request) {
  return SpringReader(documents, request).read();
}

}  // namespace tidegate::importers
