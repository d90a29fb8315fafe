#include "spring_boot.hpp"

#include <algorithm>
#include <array>

#include "address.hpp"
#include "spring_properties.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

/// The first key that speaks of who may call.
const Value* sign_of_security(const Value& value) {
  constexpr auto signs =
      std::to_array<std::string_view>({"security", "jwt", "keycloak", "oauth2", "okta", "shiro", "satoken"});
  // Their own keys are about something else, or are names of the user's.
  constexpr auto others = std::to_array<std::string_view>(
      {"routes", "routesmap", "kafka", "management", "metadatamap", "springdoc", "instances", "policylist"});
  for (const auto& child : value.children()) {
    const std::string key = relaxed(child->name);
    if (std::ranges::count(others, key) > 0 || child->is_empty()) continue;
    // By itself, this turns it off.
    const bool is_off = child->children().size() == 1 && (*child)["basic.enabled"].scalar == "false";
    if (!is_off && (std::ranges::count(signs, key) > 0 || key.starts_with("jwt"))) return child.get();
    if (const Value* sign = sign_of_security(*child)) return sign;
  }
  return nullptr;
}

/// Whether one stands before a URL's host, and is not left to a variable.
bool spells_password(std::string_view url) {
  const std::size_t at = find_in_text(url, "@");
  if (at == std::string_view::npos) return contains(url, "@");
  const std::size_t colon = find_in_text(url, ":", find_in_text(url, "://") + 1);
  const std::optional<Variable> password =
      colon < at ? Variable::of(url.substr(colon + 1, at - colon - 1)) : std::nullopt;
  return !password || password->fallback;
}

/// The filter that checks what a resource server checks.
Yaml token_filter_of(const Value& jwt) {
  const Yaml options = Yaml::map({{"jwks_url", jwt["jwk-set-uri"].text()},
                                  {jwt["jwk-set-uri"] ? "issuer" : "discover", jwt["issuer-uri"].text()},
                                  {"audience", jwt["audiences"].texts()}});
  return Yaml::map({{"jwt", options}});
}

}  // namespace

SpringBoot::SpringBoot(std::span<const Document> documents, const Request& request, Model& model)
    : model_(model), root_(read_spring_properties(documents, request, model.notes)) {
  add_listener();
  note_what_is_elsewhere();
  const Value* sign = sign_of_security(*root_);
  if (sign == nullptr) return;
  model.notes.close(
      sign->at,
      fmt::format(
          "{} suggests that Java code guards the gateway; put its rules in place of the closed filter",
          sign->path()));
  const Value& jwt = (*this)["spring.security.oauth2.resourceserver.jwt"];
  if (const Yaml filter = token_filter_of(jwt); filter && !contains(filter.flow(), "@"))
    model.notes.note(jwt.at, "this filter checks such tokens: " + filter.flow());
}

void SpringBoot::add_listener() {
  const Value& server = (*this)["server"];
  const std::string host = server["address"].text() == "localhost" ? "127.0.0.1" : server["address"].text();
  const std::string port = server["port"].text("8080");
  model_.listener.at = server["port"] ? server["port"].at : root_->at;
  model_.listener.settings.set("address", authority_of(host, port));
  const Value& ssl = server["ssl"];
  if (!ssl["enabled"].flag(ssl["key-store"] || ssl["certificate"] || ssl["bundle"])) return;
  Yaml certificates;
  certificates.add(
      Yaml::map({{"cert", Variable{"TLS_CERT_FILE"}.marked()}, {"key", Variable{"TLS_KEY_FILE"}.marked()}}));
  const std::string client_auth = lowercase(ssl["client-auth"].fixed("none"));
  model_.listener.settings.set(
      "tls",
      Yaml::map({{"certificates", certificates},
                 {"client_ca", only_if(client_auth != "none", Variable{"TLS_CLIENT_CA_FILE"}.marked())},
                 {"client_auth", only_if(client_auth == "want", "optional")}}));
  model_.listener.notes.note(ssl.at,
                             fmt::format("set the variables TLS_CERT_FILE{} and TLS_KEY_FILE to files in PEM",
                                         client_auth != "none" ? ", TLS_CLIENT_CA_FILE" : ""));
}

void SpringBoot::note_what_is_elsewhere() {
  for (const std::string_view key :
       {"spring.config.import", "spring.cloud.config.uri", "spring.cloud.nacos.config"}) {
    if (const Value& source = (*this)[key]; !source.is_empty())
      model_.notes.leave_out(
          source.at,
          fmt::format("what {} brings in; if it has settings of the gateway, name that file too", key));
  }
  model_.notes.note(
      root_->at,
      "routes, filters and access rules that are written in Java are not in these files; look for them");
}

std::string_view SpringBoot::named_registry() const {
  const auto is_used = [&](std::string_view block, std::string_view flag) {
    return !(*this)[block].is_empty() && as_plain_text((*this)[flag].text()) != "false";
  };
  if (is_used("eureka", "eureka.client.enabled")) return "eureka";
  if (is_used("spring.cloud.consul", "spring.cloud.consul.discovery.enabled")) return "consul";
  if (is_used("spring.cloud.kubernetes", "spring.cloud.kubernetes.discovery.enabled")) return "kubernetes";
  if (is_used("spring.cloud.nacos", "spring.cloud.nacos.discovery.enabled")) return "Nacos";
  return is_used("spring.cloud.zookeeper", "spring.cloud.zookeeper.discovery.enabled") ? "ZooKeeper" : "";
}

std::string_view SpringBoot::use_registry(Origin at) {
  if (registry_) return *registry_;
  registry_ = names_registry() ? named_registry() : "eureka";
  if (!names_registry())
    model_.notes.note(
        at,
        "the files name no registry, so Eureka is assumed; set the variable EUREKA_URL, or edit discovery");
  Yaml settings = Yaml::literal("{}");
  if (registry_ == "eureka") {
    const Value& zone = (*this)["eureka.client.service-url.defaultZone"];
    std::vector<std::string> urls = zone.texts();
    if (urls.empty()) urls = {Variable{"EUREKA_URL", "http://localhost:8761/eureka"}.marked()};
    for (std::string& url : urls) {
      if (spells_password(url)) url = model_.hide(url, "eureka_url", zone.at);
    }
    settings = Yaml::map({{"urls", urls}});
  } else if (registry_ == "consul") {
    const Value& consul = (*this)["spring.cloud.consul"];
    const Value& token = consul["discovery.acl-token"] ? consul["discovery.acl-token"] : consul["token"];
    const std::string host = consul["host"].text("localhost");
    settings = Yaml::map(
        {{"url", fmt::format("{}{}:{}", contains(host, "://") ? "" : consul["scheme"].text("http") + "://",
                             host, consul["port"].text("8500"))},
         {"token", model_.hide(token.text(), "consul_token", token.at)}});
  } else if (registry_ != "kubernetes") {
    return *registry_;
  }
  model_.set_section("discovery", at, Yaml::map({{std::string(*registry_), settings}}));
  return *registry_;
}

Yaml SpringBoot::listed_endpoints_of(const std::string& service, bool is_secure) const {
  std::vector<std::string> urls;
  for (const Value* instance :
       (*this)["spring.cloud.discovery.client.simple.instances"].member(service).items())
    urls.push_back(
        (*instance)["uri"].text((*instance)["host"].text() + ":" + (*instance)["port"].text("80")));
  const Layers ribbon = ribbon_of(service);
  // With Eureka at hand, Ribbon takes a list only if it is told to.
  const bool takes_list = named_registry() != "eureka" || !ribbon["eureka.enabled"].flag(true) ||
                          contains(ribbon["NIWSServerListClassName"].text(), "ConfigurationBased");
  if (urls.empty() && takes_list) urls = ribbon["listOfServers"].texts();
  Yaml endpoints;
  for (const std::string& url : urls) {
    const bool has_scheme = contains(as_plain_text(url), "://") || Variable::of(url);
    Address address = Address::parse(has_scheme ? url : "http://" + url, root_->at);
    if (is_secure && !address.scheme.empty()) address.scheme = "https";
    endpoints.add(address.endpoint());
  }
  return endpoints;
}

Definition SpringBoot::upstream_of(const std::string& service, bool is_secure, Origin at) {
  is_secure |= ribbon_of(service)["IsSecure"].flag();
  Definition upstream{lowercase(service), at,
                      Yaml::map({{"endpoints", listed_endpoints_of(service, is_secure)}})};
  if (upstream.settings) return upstream;
  const std::string_view registry = use_registry(at);
  if (registry == "eureka" || registry == "consul") {
    upstream.settings.set("discover", registry, service);
  } else if (registry == "kubernetes") {
    upstream.settings.set("discover", registry, Variable{"NAMESPACE", "default"}.marked() + "/" + service);
  } else {
    const std::string variable = as_variable_name(service + "_endpoint");
    upstream.settings.set("endpoints", std::vector{Variable{variable}.marked()});
    upstream.notes.leave_out(
        at, fmt::format("discovery through {}; set the variable {} to the service's host:port", registry,
                        variable));
  }
  upstream.settings.set("tls", only_if(is_secure, Yaml::literal("{}")));
  return upstream;
}

Yaml SpringBoot::services_action(const std::vector<std::string>& except, bool strips, Origin at) {
  const std::string_view registry = use_registry(at);
  if (registry != "eureka" && registry != "consul" && registry != "kubernetes")
    throw Unsupported(at, fmt::format("a route for each service in {}", registry));
  return Yaml::map({{"services", Yaml::map({{"from", registry},
                                            {"namespace", only_if(registry == "kubernetes",
                                                                  Variable{"NAMESPACE", "default"}.marked())},
                                            {"only", std::vector<std::string>{"*"}},
                                            {"except", except},
                                            {"strip", only_if(!strips, false)}})}});
}

void SpringBoot::use_redis(Origin at) {
  if (std::ranges::count(model_.sections, "redis", &Definition::name) > 0) return;
  const Layers redis{{&(*this)["spring.data.redis"], &(*this)["spring.redis"]}};
  const Value& ssl = redis["ssl"];
  const std::string scheme =
      (ssl.kind == Value::Kind::map ? ssl["enabled"] : ssl).flag() ? "rediss://" : "redis://";
  const auto urls_of = [&](std::string_view key) {
    std::vector<std::string> urls = redis[key].texts();
    for (std::string& url : urls) url.insert(0, scheme);
    return urls;
  };
  Yaml settings = Yaml::map({{"cluster", urls_of("cluster.nodes")}});
  if (!settings && redis["sentinel.master"])
    settings.set("sentinel", Yaml::map({{"master", redis["sentinel.master"].text()},
                                        {"addresses", urls_of("sentinel.nodes")}}));
  const std::string url =
      redis["url"].text(fmt::format("{}{}:{}/{}", scheme, redis["host"].text("localhost"),
                                    redis["port"].text("6379"), redis["database"].text("0")));
  if (!settings)
    settings.set("url", spells_password(url) ? model_.hide(url, "redis_url", redis["url"].at) : url);
  settings.set("username", redis["username"].text());
  settings.set("password", model_.hide(redis["password"].text(), "redis_password", redis["password"].at));
  model_.set_section("redis", at, settings);
}

void SpringBoot::expect_routes() {
  if (model_.routes.empty())
    model_.notes.leave_out(root_->at,
                           "the routes, since the active settings have none; they may be in another file or "
                           "profile, or in Java");
}

}  // namespace tidegate::importers
