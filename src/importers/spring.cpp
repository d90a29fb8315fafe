#include <algorithm>
#include <array>
#include <iterator>

#include "address.hpp"
#include "sources.hpp"
#include "spring_cors.hpp"
#include "spring_guards.hpp"
#include "spring_properties.hpp"
#include "spring_route.hpp"
#include "spring_weights.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/routing/rewrite.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

constexpr auto prefixes = std::to_array<std::string_view>(
    {"spring.cloud.gateway.server.webflux", "spring.cloud.gateway.server.webmvc", "spring.cloud.gateway.mvc",
     "spring.cloud.gateway"});

/// Stands for any service's name in the discovery locator's expressions.
constexpr std::string_view any_service = "any0service";

/// Evaluates SpEL that only joins quoted text, numbers and the service's name.
std::string evaluate_for_service(const std::string& expression, Origin at) {
  const std::string text = as_plain_text(expression);
  std::string out;
  for (std::string_view rest = trim(text); !rest.empty(); rest = trim(rest)) {
    if (rest.starts_with('\'') || rest.starts_with('"')) {
      const char quote = rest.front();
      rest.remove_prefix(1);
      out += take_until(rest, quote);
    }
    const std::string_view term = trim(take_until(rest, '+'));
    if (term == "serviceId" || term == "serviceId.toLowerCase()") {
      out += any_service;
    } else if (term.empty() || parse_number<int>(term)) {
      out += term;
    } else {
      throw Unsupported(at, "the discovery locator's expression needs Java");
    }
  }
  return out;
}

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

struct Calls {
  std::vector<SpringCall> predicates;
  std::vector<SpringCall> filters;
};

class SpringReader {
 public:
  SpringReader(std::span<const Document> documents, const Request& request)
      : boot_(documents, request, model_) {
    for (const std::string_view prefix : prefixes) gateway_.maps.push_back(&boot_[prefix]);
  }

  Model read() && {
    default_filters_ = SpringCall::all_in(gateway_["default-filters"]);
    model_.notes.attempt(Level::left_out, [&] { read_client_settings(); });
    for (const Value* map : gateway_.maps) {
      for (const Value* route : (*map)["routes"].items()) add_definition(*route, {});
      for (const Value* route : (*map)["routes-map"].members()) add_definition(*route, route->name);
    }
    join_weighted(definitions_);
    for (SpringRoutes& definition : definitions_)
      std::ranges::move(definition.routes, std::back_inserter(model_.routes));
    if (const Value& locator = gateway_["discovery.locator"]; !locator.is_empty())
      model_.notes.attempt(Level::left_out, [&] { add_locator(locator); });
    if (const Value& enabled = gateway_["enabled"]; as_plain_text(enabled.text()) == "false")
      model_.notes.close(enabled.at, "the gateway is turned off");
    guard_refusing_routes(model_);
    boot_.expect_routes();

    gateway_.skip({"httpclient.pool", "httpclient.wiretap", "httpserver.wiretap", "actuator",
                   "fail-on-route-definition-error", "globalcors.cors-configurations",
                   "globalcors.add-to-simple-url-handler-mapping", "x-forwarded.prefix-enabled",
                   "filter.local-response-cache.size", "filter.request-rate-limiter", "observability",
                   "route-filter-cache-enabled"});
    report_unread(*gateway_.maps.back(), {}, model_.notes);
    return std::move(model_);
  }

 private:
  void read_client_settings() {
    const double response = milliseconds_in(gateway_["httpclient.response-timeout"],
                                            milliseconds_in(gateway_["http-client.read-timeout"], 0));
    const double connect = milliseconds_in(gateway_["httpclient.connect-timeout"],
                                           milliseconds_in(gateway_["http-client.connect-timeout"], 0));
    model_.upstream_defaults.set("timeouts", timeouts_of(connect, response));
    if (const Value& metrics = gateway_["metrics"]; !metrics.is_empty() && metrics["enabled"].flag(true)) {
      metrics.skip();
      model_.add_admin_listener(metrics.at);
    }
    if (const Value& proxies = gateway_["trusted-proxies"])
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

  /// Spring numbers the default filters and the route's own each from 1, and sorts them by that.
  SpringEffects effects_of(const std::vector<SpringCall>& own, const Route& route, const PathCondition& path,
                           const Value& metadata) {
    SpringEffects effects{boot_, gateway_, model_, route.name, path, PathEdits(path.prefix)};
    effects.filters.scope = "cors";
    effects.notes.attempt(Level::left_out, [&] {
      add_spring_cors(metadata["cors"], gateway_["globalcors.cors-configurations"], path, effects.filters,
                      effects.notes);
    });
    for (std::size_t i = 0; i < std::max(own.size(), default_filters_.size()); ++i) {
      for (const bool is_default : {true, false}) {
        const std::vector<SpringCall>& filters = is_default ? default_filters_ : own;
        effects.filters.is_global = is_default;
        effects.filters.scope = is_default ? "default-filters" : route.name;
        if (i < filters.size()) effects.add(filters[i]);
      }
    }
    effects.filters.is_global = false;
    effects.filters.scope = {};
    return effects;
  }

  /// For a route that calls a service.
  void add_forwarding(Route& route, SpringEffects& effects, const std::string& host) {
    route.rewrite = effects.path.rewrite();
    route.rewrite.set("host", !effects.host.empty()    ? effects.host
                              : effects.preserves_host ? effects.preserved_host
                                                       : host);
    const std::string removed = effects.path.removed_prefix();
    if (!removed.empty() && gateway_["x-forwarded.prefix-enabled"].flag(true) &&
        gateway_["x-forwarded.enabled"].flag(true))
      effects.filters.edit("request_headers", "default", "X-Forwarded-Prefix", removed);
    if (effects.status != 0)
      effects.filters.add_script("set_status.lua", Yaml::map({{"status", effects.status}}));
    const bool caches_all = gateway_["filter.local-response-cache.enabled"].flag() &&
                            gateway_["global-filter.local-response-cache.enabled"].flag(true);
    const double ttl = effects.cache_ttl > 0 || !caches_all
                           ? effects.cache_ttl
                           : milliseconds_in(gateway_["filter.local-response-cache.time-to-live"], 300e3);
    if (ttl > 0) effects.filters.add("cache", Yaml::map({{"ttl", duration_of(ttl)}}));
    route.action.merge(effects.call_settings);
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
            ? boot_.upstream_of(at_fallbacks(address.host(), uri.at),
                                address.scheme == "lb:https" || address.scheme == "lb:wss", uri.at)
            : Definition{address.name(), uri.at, Yaml::map({{"endpoints", std::vector{address.endpoint()}}})};
    if (address.is_secure() && gateway_["httpclient.ssl.use-insecure-trust-manager"].flag())
      upstream.settings.set("tls", "verify", false);
    if (address.scheme.empty())
      upstream.notes.note(uri.at, "the variable must hold a URL with no path, such as http://10.0.0.5:8080");
    route.action.set("upstream", model_.add_upstream(std::move(upstream)));
    const Value& metadata = definition["metadata"];
    const Yaml limit = effects.call_settings.get("timeouts");
    effects.call_settings.set("timeouts", timeouts_of(number_in(metadata["connect-timeout"]),
                                                      number_in(metadata["response-timeout"])));
    if (limit) effects.call_settings.set("timeouts", "response", limit.get("response"));
    add_forwarding(route, effects,
                   is_balanced ? std::string(routing::Rewrite::endpoint_host) : address.host_header());
  }

  static Calls calls_of(const Value& definition, SpringCall::Spelling spell) {
    return {SpringCall::all_in(definition["predicates"], spell),
            SpringCall::all_in(definition["filters"], spell)};
  }

  void add_definition(const Value& definition, const std::string& key) {
    if (definition.kind != Value::Kind::map) return add_definition(*spelt_out(definition), key);
    Route common{as_plain_text(definition["id"].text(
                     key.empty() ? fmt::format("route-{}", definitions_.size() + 1) : key)),
                 definition.at};
    SpringPredicates predicates;
    const Calls calls = calls_of(definition, nullptr);
    bool is_enabled = true;
    common.rank = {0, std::ssize(definitions_)};
    common.notes.attempt(Level::closed, [&] {
      common.rank.front() = definition["order"].integer(0);
      is_enabled = definition["enabled"].flag(true);
    });
    for (const SpringCall& predicate : calls.predicates) predicates.add(predicate, model_, common.notes);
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
        as_plain_text(http::without_final_slash(boot_["spring.webflux.base-path"].text()));
    for (const std::string& pattern :
         predicates.patterns.empty() ? std::vector<std::string>{"/**"} : predicates.patterns) {
      if (!pattern.starts_with('/')) {
        model_.notes.leave_out(
            definition.at,
            fmt::format("the pattern {}, which matches nothing without a slash at its start", pattern));
        continue;
      }
      const PathCondition path = PathCondition::of(
          (base_path.empty() || base_path.starts_with('/') ? "" : "/") + base_path + pattern,
          predicates.takes_final_slash ? PathCondition::Dialect::spring : PathCondition::Dialect::ant);
      Route& route = made.routes.emplace_back(common);
      route.match = Yaml::map({{"hosts", predicates.conditions.get("hosts")}});
      route.match.merge(path.match);
      route.match.merge(predicates.conditions);
      SpringEffects effects = effects_of(calls.filters, route, path, definition["metadata"]);
      effects.notes.attempt(Level::closed, [&] { add_action(route, effects, definition); });
      route.filters = std::move(effects.filters.filters);
      route.notes.append(effects.notes);
    }
  }

  /// A route for every service. It comes last, since it also takes the names of services that do not exist.
  void add_locator(const Value& locator) {
    locator.skip();
    if (!locator["enabled"].flag()) return;
    Route route{"services", locator.at, {INT64_MAX}};
    const Calls calls = calls_of(locator, evaluate_for_service);
    SpringPredicates predicates;
    for (const SpringCall& predicate : calls.predicates) predicates.add(predicate, model_, route.notes);
    const std::string own_part = fmt::format("/{}", any_service);
    const std::string pattern = predicates.patterns.empty() ? own_part + "/**" : predicates.patterns.front();
    const PathCondition path =
        PathCondition::of(pattern.starts_with('/') ? pattern : "/" + pattern, PathCondition::Dialect::spring);
    if (!path.prefix || !path.prefix->ends_with(own_part) || predicates.patterns.size() > 1 ||
        (predicates.patterns.empty() && !calls.predicates.empty()) ||
        contains(predicates.conditions.flow(), any_service))
      throw Unsupported(
          locator.at,
          "the discovery locator, whose routes do not each match one prefix that ends in the service's name");
    route.match = Yaml::map({{"prefix", path.prefix->substr(0, path.prefix->size() - own_part.size())}});
    route.match.merge(predicates.conditions);

    SpringEffects effects = effects_of(calls.filters, route, path, locator["metadata"]);
    if (!locator["filters"]) effects.path.replace(own_part + "/?", "/");
    const std::optional<std::string> sent = effects.path.apply("/0");
    if (sent != "/0" && sent != *path.prefix + "/0")
      throw Unsupported(
          locator.at,
          "the discovery locator, whose filters neither keep the path nor take off all of its prefix");
    route.action = boot_.services_action({}, sent == "/0", locator.at);
    effects.path = PathEdits(std::nullopt);
    add_forwarding(route, effects, std::string(routing::Rewrite::endpoint_host));
    route.filters = std::move(effects.filters.filters);
    route.notes.append(effects.notes);
    if (const Value& include = locator["include-expression"]; include.text("true") != "true")
      route.notes.close(include.at, "include-expression needs Java; list the services under only");
    if (const Value& url = locator["url-expression"])
      route.notes.leave_out(url.at, "url-expression, which needs Java");
    const bool is_lower_case = locator["lower-case-service-id"].flag() ||
                               route.action.get("services").get("from").text() != "eureka" ||
                               has_lower_case_call(locator["predicates"]);
    if (!is_lower_case)
      route.notes.leave_out(locator.at,
                            "Eureka's names in capitals; a service is reached by its name in lower case");
    const auto hides_it = [&](const Route& other) {
      return other.rank.front() >= 0 && (!other.match || other.match == route.match);
    };
    if (std::ranges::any_of(model_.routes, hides_it))
      route.notes.leave_out(locator.at,
                            "the routes of discovered services, where a route for every path takes their "
                            "requests; write one for each that clients call");
    model_.routes.push_back(std::move(route));
  }

  static bool has_lower_case_call(const Value& value) {
    return contains(value.scalar, "toLowerCase") ||
           std::ranges::any_of(value.children(),
                               [](const auto& child) { return has_lower_case_call(*child); });
  }

  Model model_;
  SpringBoot boot_;
  Layers gateway_;
  std::vector<SpringCall> default_filters_;
  std::vector<SpringRoutes> definitions_;
};

}  // namespace

Model read_spring(std::span<const Document> documents, const Request& request) {
  return SpringReader(documents, request).read();
}

}  // namespace tidegate::importers
