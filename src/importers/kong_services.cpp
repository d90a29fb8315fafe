#include "kong_services.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "address.hpp"
#include "tidegate/routing/rewrite.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

constexpr std::int64_t default_timeout = 60'000;
constexpr std::int64_t default_retries = 5;

Yaml call_settings(const Layers& service) {
  const double read = service["read_timeout"].real(default_timeout);
  const double idle = std::max(read, service["write_timeout"].real(default_timeout));
  const std::int64_t retries = std::min<std::int64_t>(service["retries"].integer(default_retries), 10);
  return Yaml::map(
      {{"timeouts",
        Yaml::map({{"connect", duration_of(std::min(read, service["connect_timeout"].real(default_timeout)))},
                   {"response", duration_of(read)},
                   {"idle", only_if(idle != default_timeout, duration_of(idle))}})},
       {"retries", retries > 0 ? Yaml::map({{"max", retries}}) : "off"}});
}

Address address_of(const Layers& service, Origin at) {
  const std::string protocol = service["protocol"].fixed("http");
  const std::string host = kong_text_with_variables(service["host"]);
  const std::string port = kong_text_with_variables(service["port"], "80");
  const std::string path = service["path"].text();
  if (const Value& url = service["url"]) return Address::parse(kong_text_with_variables(url), url.at);
  if (host.empty()) throw Unsupported(at, "the service has neither a url nor a host");
  return {protocol, authority_of(host, port), path};
}

/// Empty if it does not hash.
std::string hash_key_of(const Layers& upstream) {
  const std::string on = upstream["hash_on"].fixed("none");
  const auto named = [&](std::string_view kind, std::string_view key) {
    return fmt::format("{}:{}", kind, upstream[key].fixed());
  };
  if (on == "header") return named("header", "hash_on_header");
  if (on == "cookie") return named("cookie", "hash_on_cookie");
  if (on == "query_arg") return named("query", "hash_on_query_arg");
  if (on == "uri_capture") return named("param", "hash_on_uri_capture");
  return on == "none" ? "" : on;
}

Yaml balancer_of(const Layers& upstream, Notes& notes) {
  const std::string key = hash_key_of(upstream);
  const std::string algorithm =
      upstream["algorithm"].fixed(key.empty() ? "round-robin" : "consistent-hashing");
  if (const Value& fallback = upstream["hash_fallback"];
      fallback.fixed("none") != "none" && fallback.fixed() != "ip")
    notes.leave_out(fallback.at,
                    "hash_fallback: a request without the key is hashed by its client's address");
  if (algorithm == "least-connections") return "least_requests";
  if (algorithm == "latency") return "least_latency";
  if (algorithm == "sticky-sessions") return {};
  return only_if(!key.empty(), Yaml::map({{"type", "consistent_hash"},
                                          {"key", key},
                                          {"set_cookie", only_if(key.starts_with("cookie:"), true)}}));
}

Yaml health_check_of(const Layers& upstream, Notes& notes) {
  const auto active = [&](std::string_view key) -> const Value& {
    return upstream[fmt::format("healthchecks.active.{}", key)];
  };
  const double interval = active("healthy.interval").real(0) > 0 ? active("healthy.interval").real(0)
                                                                 : active("unhealthy.interval").real(0);
  if (interval <= 0) return {};
  const std::string type = active("type").fixed("http");
  const bool is_http = type.starts_with("http");
  if (!active("headers").is_empty())
    notes.leave_out(active("headers").at, "a health check sends no headers of yours");
  const std::int64_t successes = active("healthy.successes").integer(0);
  std::int64_t failures = 0;
  for (const std::string_view key :
       {"unhealthy.timeouts", "unhealthy.tcp_failures", "unhealthy.http_failures"})
    failures = active(key).integer(0) > 0 ? active(key).integer(0) : failures;
  // With no threshold, Kong's probes change nothing.
  if (failures == 0 && successes == 0) return {};
  return Yaml::map({{"type", only_if(!is_http, type == "tcp" ? "tcp" : "grpc")},
                    {"path", only_if(is_http, active("http_path").text("/"))},
                    {"host", only_if(type != "tcp", upstream["host_header"].text())},
                    {"interval", duration_of(1e3 * interval)},
                    {"timeout", duration_of(1e3 * active("timeout").real(1))},
                    {"healthy_after", only_if(successes > 0, successes)},
                    {"unhealthy_after", only_if(failures > 0, failures)}});
}

Yaml ejection_of(const Layers& upstream) {
  const auto count = [&](std::string_view key) {
    return upstream[fmt::format("healthchecks.passive.unhealthy.{}", key)].integer(0);
  };
  const std::int64_t errors = count("http_failures") > 0 ? count("http_failures") : count("timeouts");
  return Yaml::map({{"connect_failures", only_if(count("tcp_failures") > 0, count("tcp_failures"))},
                    {"errors", only_if(errors > 0, errors)}});
}

struct Target {
  Address address;
  std::int64_t weight;
  bool is_failover;
};

std::vector<Target> targets_of(const Value& upstream, const Address& service, const KongEntities& entities) {
  std::vector<Target> targets;
  for (const Value* entity : entities.owned(upstream, "targets")) {
    Target target{{service.scheme, kong_text_with_variables((*entity)["target"])},
                  (*entity)["weight"].integer(100),
                  (*entity)["failover"].flag()};
    if (target.address.host() == target.address.authority && !Variable::of(target.address.authority))
      target.address.authority += ":8000";
    if (target.weight > 0) targets.push_back(std::move(target));
  }
  return targets;
}

Yaml endpoints_of(const std::vector<Target>& targets) {
  std::int64_t unit = 0;
  for (const Target& target : targets) unit = std::gcd(unit, target.weight);
  Yaml endpoints;
  for (const auto& [address, weight, is_failover] : targets) {
    const Yaml entry =
        Yaml::map({{"address", address.endpoint()},
                   {"weight", only_if(weight != unit, weight / std::max<std::int64_t>(unit, 1))},
                   {"tier", only_if(is_failover, 1)}});
    endpoints.add(entry.entries().size() > 1 ? entry : address.endpoint());
  }
  return endpoints ? endpoints : Yaml::literal("[]");
}

/// Kong puts the target's port after an upstream's host_header.
std::string host_of(const Value& host_header, const std::vector<Target>& targets, Notes& notes) {
  if (host_header.is_empty()) return std::string(routing::Rewrite::endpoint_host);
  std::set<std::string> hosts;
  for (const Target& target : targets)
    hosts.insert(Address{
        target.address.scheme,
        host_header.fixed() + as_plain_text(target.address.authority.substr(target.address.host().size()))}
                     .host_header());
  if (hosts.size() > 1) notes.leave_out(host_header.at, "each target's own port after host_header");
  return hosts.size() == 1 && !contains(*hosts.begin(), "$") && !contains(host_header.fixed(), ":")
             ? *hosts.begin()
             : host_header.fixed();
}

/// Gives the Host that its targets get.
std::string add_balancing(Definition& made, const Value& upstream, const Address& service,
                          const KongEntities& entities) {
  const Layers settings = entities.settings_of(upstream, "upstream");
  const std::vector<Target> targets = targets_of(upstream, service, entities);
  made.settings.set("endpoints", endpoints_of(targets));
  made.settings.set("balancer", balancer_of(settings, made.notes));
  if (settings["algorithm"].fixed() == "sticky-sessions")
    made.settings.set("sticky", Yaml::map({{"cookie", settings["sticky_sessions_cookie"].text("session")},
                                           {"path", settings["sticky_sessions_cookie_path"].text()}}));
  made.settings.set("health_check", health_check_of(settings, made.notes));
  made.settings.set("ejection", ejection_of(settings));
  std::string host = host_of(settings["host_header"], targets, made.notes);
  upstream.skip({"healthchecks", "slots", "hash_on_cookie_path", "hash_on_header", "hash_on_cookie",
                 "hash_fallback_header", "hash_fallback_query_arg", "hash_fallback_uri_capture",
                 "sticky_sessions_cookie_path"});
  report_unread_of_kong(upstream, "the upstream " + kong_name_of(upstream), made.notes);
  return host;
}

}  // namespace

Yaml KongService::default_settings() {
  return call_settings({});
}

KongService KongService::add(const Value& service, const KongEntities& entities, Model& model) {
  const Layers settings = entities.settings_of(service, "service");
  const Address address = address_of(settings, service.at);
  if (!address.is_http())
    throw Unsupported(service.at, fmt::format("the service speaks {}, and not HTTP", address.scheme));
  KongService added{.host = address.host_header(),
                    .path = address.path.empty() ? "/" : address.path,
                    .is_grpc = address.scheme.starts_with("grpc")};
  Definition made{kong_name_of(service).empty() ? address.name() : kong_name_of(service), service.at,
                  Yaml::map({{"endpoints", std::vector{address.endpoint()}}})};
  if (const Value* upstream = entities.find("upstreams", address.host()))
    added.host = add_balancing(made, *upstream, address, entities);
  if (address.scheme.empty())
    made.notes.note(service.at, "the variable in the service's url must hold no path");
  made.settings.set("protocol", only_if(added.is_grpc, "http2"));
  const Value& verifies = settings["tls_verify"];
  if (address.is_secure() && !verifies.flag(true)) made.settings.set("tls", "verify", false);
  if (address.is_secure() && !verifies)
    made.notes.note(service.at,
                    "the service's certificate is now verified; if it is a private one, set tls.ca");
  made.settings.merge(call_settings(settings));
  // They close its routes.
  service.skip({"filter_chains"});
  report_unread_of_kong(service, "the service " + made.name, made.notes);
  added.upstream = model.add_upstream(std::move(made));
  return added;
}

}  // namespace tidegate::importers
