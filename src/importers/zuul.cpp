#include <algorithm>

#include "address.hpp"
#include "path_edits.hpp"
#include "sources.hpp"
#include "spring_guards.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/routing/pattern.hpp"
#include "tidegate/routing/rewrite.hpp"
#include "variables.hpp"
#include "zuul_rate_limits.hpp"
#include "zuul_services.hpp"

namespace tidegate::importers {

using routing::Pattern;

namespace {

/// With a slash at its start and none at its end. The root is empty.
std::string as_prefix(const std::string& path) {
  return std::string(http::without_final_slash(http::with_first_slash(path)));
}

struct ZuulRoute {
  std::string id;
  std::string pattern;
  /// A URL, or a service's id.
  std::string location;

  const Value* settings;
  Origin at;
};

ZuulRoute route_of(const Value& entry) {
  ZuulRoute route{entry.name, {}, {}, &entry, entry.at};
  if (entry.kind == Value::Kind::map) {
    route.id = as_plain_text(entry["id"].text(entry.name));
    route.pattern = entry["path"].fixed("/" + entry.name + "/**");
    route.location = entry["url"].text(entry["service-id"].text(entry["location"].text(entry.name)));
    return route;
  }
  const std::string text = entry.fixed("/" + entry.name + "/**");
  std::string_view location = text;
  route.pattern = trim(take_until(location, '='));
  route.location = location.empty() ? entry.name : trim(location);
  return route;
}

class ZuulReader {
 public:
  ZuulReader(std::span<const Document> documents, const Request& request)
      : boot_(documents, request, model_),
        zuul_(boot_["zuul"]),
        context_path_(
            as_prefix(boot_["server.servlet.context-path"].fixed(boot_["server.context-path"].fixed())) +
            as_prefix(boot_["spring.mvc.servlet.path"].fixed(
                boot_["server.servlet-path"].fixed(boot_["server.servlet.path"].fixed())))),
        prefix_(as_prefix(zuul_["prefix"].fixed())) {}

  Model read() && {
    for (const Value* pattern : zuul_["ignored-patterns"].items()) {
      for (const std::string& text : pattern->fixed_texts()) add_ignored(text, pattern->at);
    }
    const std::vector<ZuulRoute> routes = listed_routes();
    for (const ZuulRoute& route : routes) add_route(route);
    model_.notes.attempt(Level::left_out, [&] { add_discovered(routes); });
    guard_refusing_routes(model_);
    boot_.expect_routes();

    zuul_.skip({"host",
                "semaphore",
                "eureka",
                "thread-pool",
                "ribbon",
                "ribbon-isolation-strategy",
                "ssl-hostname-validation-enabled",
                "strip-prefix",
                "retryable",
                "sensitive-headers",
                "ignored-headers",
                "add-host-header",
                "add-proxy-headers",
                "ignore-local-service",
                "ignore-security-headers",
                "trace-request-body",
                "include-debug-header",
                "debug",
                "set-content-length",
                "force-original-query-string-encoding",
                "initial-stream-buffer-size",
                "ratelimit"});
    report_unread(zuul_, {}, model_.notes);
    return std::move(model_);
  }

 private:
  /// Zuul keeps them in a map by pattern, so a later one takes the place of an earlier one.
  std::vector<ZuulRoute> listed_routes() {
    std::vector<ZuulRoute> routes;
    TextMap<std::size_t> places;
    for (const Value* entry : zuul_["routes"].members()) {
      ZuulRoute route = route_of(*entry);
      const auto [place, is_new] = places.try_emplace(http::with_first_slash(route.pattern), routes.size());
      if (is_new) {
        routes.push_back(std::move(route));
        continue;
      }
      routes[place->second].settings->skip();
      model_.notes.note(route.at, fmt::format("the route {} takes the place of {}, which has the same path",
                                              route.id, routes[place->second].id));
      routes[place->second] = std::move(route);
    }
    return routes;
  }

  void add_ignored(const std::string& pattern, Origin at) {
    Route& route = model_.routes.emplace_back(Route{"ignored", at, {ignored_rank}});
    route.description = as_plain_text(pattern);
    route.match.set("regex", regex_for_every_spelling(context_path_ + http::with_first_slash(pattern)));
    route.action.set("respond", "status", 404);
  }

  /// Turns the part of the path before any wildcard into `kept`, with the URL's own path before it.
  static Yaml rewrite_of(const PathCondition& path, const std::string& fixed, const std::string& kept,
                         const std::string& base) {
    const std::string stem = std::string(http::without_final_slash(base)) + kept;
    const bool keeps_slash = kept.empty() && base.size() > 1 && base.ends_with('/');
    if (stem == fixed && !keeps_slash) return {};
    if (path.prefix == fixed && !keeps_slash) return Yaml::map({{"prefix", stem.empty() ? "/" : stem}});
    PathEdits edits(std::nullopt);
    edits.replace("^" + Pattern::quote(fixed) + (keeps_slash ? "/?" : ""), keeps_slash ? base : stem);
    return edits.rewrite();
  }

  /// Sets the route's rewrite, and gives what is taken off as Zuul announces it.
  std::string strip(Route& route, const ZuulRoute& zuul_route, const PathCondition& path,
                    const std::string& base) const {
    const std::string pattern = http::with_first_slash(zuul_route.pattern);
    const std::size_t star = pattern.find('*');
    const bool strips_own =
        (*zuul_route.settings)["strip-prefix"].flag(true) && star != std::string::npos && star > 1;
    const std::string own = strips_own    ? pattern.substr(0, star - 1)
                            : path.prefix ? as_prefix(pattern.substr(0, star))
                                          : "";
    if (own.find_first_of("{?") != std::string::npos)
      throw Unsupported(route.at, "Zuul cannot strip a prefix that has a variable or a ?");
    std::string kept = (zuul_["strip-prefix"].flag(true) ? "" : prefix_) + own;
    // Zuul removes the first text that looks like it, wherever that is.
    if (strips_own) kept.erase(kept.find(own), own.size());
    route.rewrite = rewrite_of(path, context_path_ + prefix_ + own, kept, base);
    if (pattern == "/**" && kept != prefix_) {
      // Zuul strips its prefix only where a slash follows.
      PathEdits edits(std::nullopt);
      edits.replace("^" + Pattern::quote(context_path_ + prefix_) + "$", context_path_ + prefix_ + prefix_);
      edits.replace("^" + Pattern::quote(context_path_ + prefix_),
                    std::string(http::without_final_slash(base)));
      route.rewrite = edits.rewrite();
    }
    return context_path_ + prefix_ + (strips_own ? own : "");
  }

  void add_filters(Route& route, const Value& settings, const std::string& announced_prefix) {
    FilterList filters{.scope = route.name};
    route.notes.attempt(Level::closed,
                        [&] { add_zuul_rate_limits(boot_, route.name, model_, filters, route.notes); });
    const Layers inherited{{&settings, &zuul_}};
    const Value& listed = inherited["sensitive-headers"];
    std::vector<std::string> names =
        listed ? listed.fixed_texts() : std::vector<std::string>{"Cookie", "Set-Cookie", "Authorization"};
    for (const std::string& name : zuul_["ignored-headers"].fixed_texts()) names.push_back(name);
    std::erase_if(names, [](const std::string& name) { return !is_editable_header(name); });
    filters.scope = "sensitive-headers";
    filters.is_global = !settings["sensitive-headers"];
    for (const std::string_view side : {"request_headers", "response_headers"}) {
      if (!names.empty()) filters.add(std::string(side), Yaml::map({{"remove", names}}));
    }
    filters.scope = {};
    filters.is_global = false;
    if (!announced_prefix.empty() && zuul_["add-proxy-headers"].flag(true))
      filters.edit("request_headers", "set", "X-Forwarded-Prefix", announced_prefix);
    route.filters = std::move(filters.filters);
  }

  /// What every service has, unless it says otherwise.
  void use_ribbon() {
    if (!model_.upstream_defaults) model_.upstream_defaults = ribbon_settings(boot_, {}, model_.notes);
  }

  void add_destination(Route& route, const ZuulRoute& zuul_route, const PathCondition& path) {
    const std::string usual = as_plain_text(zuul_route.location);
    if (usual.starts_with("forward:"))
      throw Unsupported(route.at, "the route leads to Java code in the gateway");
    const Value& settings = *zuul_route.settings;
    const bool is_url = usual.starts_with("http:") || usual.starts_with("https:") ||
                        (usual.starts_with("${") && settings["url"]);
    const Address address = is_url ? Address::parse(zuul_route.location, route.at) : Address();
    const std::string service = is_url ? "" : at_fallbacks(zuul_route.location, route.at);
    Definition upstream =
        is_url ? upstream_at(address, route.at) : boot_.upstream_of(service, false, route.at);
    if (!is_url) use_ribbon();
    upstream.settings.merge(is_url ? simple_host_settings(boot_, address.is_secure())
                                   : ribbon_settings(boot_, service, route.notes));

    const std::string announced = strip(route, zuul_route, path, at_fallbacks(address.path, route.at));
    route.action.set("upstream", model_.add_upstream(std::move(upstream)));
    if (!zuul_["add-host-header"].flag())
      route.rewrite.set("host",
                        is_url ? address.host_header() : std::string(routing::Rewrite::endpoint_host));
    if (Layers{{&settings, &zuul_}}["retryable"].flag() && !is_url)
      route.action.merge(ribbon_retries(boot_, service));
    add_filters(route, settings, announced);
  }

  void add_route(const ZuulRoute& zuul_route) {
    const PathCondition path = PathCondition::of(
        context_path_ + prefix_ + http::with_first_slash(zuul_route.pattern), PathCondition::Dialect::ant);
    Route route{
        zuul_route.id, zuul_route.at, {zuul_route.pattern == "/**" ? 2 : 0, std::ssize(model_.routes)}};
    route.match = path.match;
    route.notes.attempt(Level::closed, [&] { add_destination(route, zuul_route, path); });
    if (!route.action)
      route.notes.attempt(Level::closed, [&] { add_filters(route, *zuul_route.settings, {}); });
    zuul_route.settings->skip({"service-id", "strip-prefix", "retryable", "custom-sensitive-headers"});
    report_unread(*zuul_route.settings, "the route " + route.name, route.notes);
    zuul_route.settings->skip();
    model_.routes.push_back(std::move(route));
  }

  void add_discovered(const std::vector<ZuulRoute>& listed) {
    const Value& ignored = zuul_["ignored-services"];
    std::vector<std::string> except = ignored.fixed_texts();
    const Origin at = ignored ? ignored.at : zuul_ ? zuul_.at : boot_["eureka"].at;
    const bool has_registry =
        boot_.names_registry() || std::ranges::count(model_.sections, "discovery", &Definition::name) > 0;
    if (std::ranges::count(except, "*") > 0 || !has_registry) return;
    if (std::ranges::count(listed, "/**", &ZuulRoute::pattern) > 0)
      throw Unsupported(at,
                        "the routes of discovered services, which would take every request of the route for "
                        "/**; write one for each that clients call");
    if (const std::string own_name = as_plain_text(boot_["spring.application.name"].text());
        !own_name.empty() && zuul_["ignore-local-service"].flag(true))
      except.push_back(lowercase(own_name));
    const std::string prefix = context_path_ + prefix_;
    Route route{"services", at, {1}};
    route.match.set("prefix", prefix);
    const bool keeps_prefix = !prefix_.empty() && !zuul_["strip-prefix"].flag(true);
    route.action = boot_.services_action(except, !keeps_prefix, at);
    if (keeps_prefix) {
      PathEdits edits(std::nullopt);
      edits.replace("^" + Pattern::quote(prefix) + "/[^/]+", prefix_);
      route.rewrite = edits.rewrite();
    }
    if (!zuul_["add-host-header"].flag()) route.rewrite.set("host", routing::Rewrite::endpoint_host);
    use_ribbon();
    if (zuul_["retryable"].flag()) route.action.merge(ribbon_retries(boot_, {}));
    add_filters(route, Value(), {});
    note_own_settings(listed, route);
    model_.routes.push_back(std::move(route));
  }

  /// Of services that only the route for all of them reaches.
  void note_own_settings(const std::vector<ZuulRoute>& listed, Route& route) const {
    TextSet routed = {"default"};
    for (const ZuulRoute& each : listed) routed.insert(relaxed(each.location));
    const auto check = [&](const Value& settings) {
      if (!routed.contains(relaxed(settings.name)))
        route.notes.leave_out(
            settings.at,
            fmt::format("the settings of the service {}; give it a route of its own", settings.name));
    };
    for (const auto& service : boot_[""].children()) {
      if (service->name != "zuul" && service->name != "spring" && (*service)["ribbon"]) check(*service);
    }
    for (const auto& command : boot_["hystrix.command"].children()) check(*command);
    for (const ZuulRoute& each : listed) routed.insert(relaxed(each.id));
    for (const auto& policy : zuul_["ratelimit.policy-list"].children()) check(*policy);
  }

  Model model_;
  SpringBoot boot_;
  const Value& zuul_;
  std::string context_path_;
  std::string prefix_;
};

}  // namespace

Model read_zuul(std::span<const Document> documents, const Request& request) {
  return ZuulReader(documents, request).read();
}

}  // namespace tidegate::importers
