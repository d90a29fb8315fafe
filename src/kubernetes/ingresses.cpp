#include "ingresses.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "route_match.hpp"

namespace tidegate::kubernetes {

namespace {

constexpr std::size_t max_warnings = 16;

std::string_view path_text(const json::value* spec) {
  return spec != nullptr ? unless_empty(text_at(*spec, {"path"})).value_or("/") : "/";
}

std::string_view path_type(const json::value* spec) {
  return spec != nullptr ? text_at(*spec, {"pathType"}) : "Prefix";
}

std::string case_blind_start(std::string_view expression) {
  return fmt::format("(?i)(?:{}).*", expression);
}

/// $1 becomes {1}. A group that the path lacks is empty, as in nginx. Throws config::Invalid.
json::object rewrite_of(std::string_view target, const std::string& expression) {
  const routing::Pattern pattern = routing::Pattern::parse(expression, true);
  std::string path;
  for (std::size_t i = 0; i < target.size(); ++i) {
    if (target[i] != '$') {
      path += literal_path(target.substr(i, 1));
      continue;
    }
    const std::string_view group = target.substr(++i, 1);
    if (group.empty() || !is_digit(group.front()))
      throw config::Invalid("rewrite-target can hold $1 to $9, and no variable");
    if (pattern.group_index(group) > 0) path += fmt::format("{{{}}}", group);
  }
  return {{"pattern", expression}, {"path", path.empty() ? "/" : path}};
}

}  // namespace

Ingresses::Ingresses(Sockets& sockets, const RouteServices& services)
    : sockets_(sockets),
      services_(services),
      context_(services.context),
      ancestors_{{Kind::ingress_class, "", context_.options.ingress_class}},
      addresses_(context_.published_addresses()) {}

bool Ingresses::is_own(const Object& object) const {
  const std::string_view named =
      unless_empty(text_at(object.spec(), {"ingressClassName"}))
          .value_or(text_at(object.whole, {"metadata", "annotations", "kubernetes.io/ingress.class"}));
  if (!named.empty()) return named == context_.options.ingress_class;
  const Object* own_class = context_.find(*ancestors_.begin());
  return own_class != nullptr &&
         text_at(own_class->whole,
                 {"metadata", "annotations", "ingressclass.kubernetes.io/is-default-class"}) == "true";
}

void Ingresses::warn(const Object& object, std::string_view reason, std::string_view message) {
  constexpr std::size_t max_size = 1000;
  context_.note_fault(object, message);
  std::vector<Status::Warning>& warnings = context_.status_of(object).warnings;
  Status::Warning warning{std::string(reason), printable(message.substr(0, max_size))};
  if (warnings.size() < max_warnings && std::ranges::find(warnings, warning) == warnings.end())
    warnings.push_back(std::move(warning));
}

void Ingresses::add(const Object& object) {
  if (!is_own(object)) return;
  const Ingress& ingress = ingresses_.emplace_back(Ingress{&object, Annotations::of(object)});
  if (ingress.annotations.is_canary)
    return warn(object, "UnsupportedAnnotation",
                "a canary Ingress is not served; an HTTPRoute has weights and header matches");
  if (!ingress.annotations.refusal.empty()) warn(object, "RouteClosed", ingress.annotations.refusal);

  claim(object, false, {&object});
  add_certificates(object);
  list_paths(ingress);
  if (context_.options.publish.empty()) return;
  json::array& entries =
      context_.status_of(object).members["loadBalancer"].emplace_object()["ingress"].emplace_array();
  for (const std::string& address : addresses_)
    entries.push_back(json::object{{net::Ip::from(address) ? "ip" : "hostname", address}});
}

void Ingresses::claim(const Object& object, bool is_https, Socket::Claim claim) {
  const int port = is_https ? context_.options.ingress_ports.https : context_.options.ingress_ports.http;
  try {
    const Socket& socket = sockets_.claim(context_.options.bind, port, is_https, std::move(claim));
    places_.insert(&socket);
    const std::string why = socket.failure.empty() ? context_.why_unpublished(port) : socket.failure;
    if (!why.empty()) warn(object, "PortUnavailable", why);
  } catch (const Fault& fault) {
    warn(object, fault.reason == "HostnameConflict" ? fault.reason : "PortUnavailable", fault.what());
  }
}

void Ingresses::add_certificates(const Object& object) {
  const auto entries = items_at(object.spec(), {"tls"});
  std::size_t count = 0;
  for (const json::value& entry : entries) {
    std::vector<std::string> hosts;
    for (const json::value& host : items_at(entry, {"hosts"})) hosts.push_back(lowercase(text_at(host, {})));
    if (hosts.empty()) hosts.emplace_back();
    // A host past the bound gets no certificate, but must not fall back to plain HTTP.
    for (const std::string& host : hosts) sites_with_tls_.insert({object.namespace_name, host});
    const std::size_t room = RouteList::max_of_object - std::min(count, RouteList::max_of_object);
    count += hosts.size();
    hosts.resize(std::min(hosts.size(), room));
    const std::string_view secret = text_at(entry, {"secretName"});
    if (secret.empty() || hosts.empty()) continue;
    try {
      const Certificate certificate =
          load_certificate(context_, object, {Kind::secret, object.namespace_name, std::string(secret)});
      for (const std::string& host : hosts) claim(object, true, {&object, host, {certificate}});
      if (!hosts.front().empty()) continue;
      for (const std::string& name : names_in(certificate))
        sites_with_tls_.insert({object.namespace_name, name});
    } catch (const Fault& fault) {
      warn(object, "InvalidReference", fault.what());
    }
  }
  if (count > RouteList::max_of_object)
    warn(object, "InvalidReference", fmt::format("tls has more than {} hosts", RouteList::max_of_object));
}

void Ingresses::list_paths(const Ingress& ingress) {
  const json::value& spec = ingress.object->spec();
  const json::value& default_backend = value_at(spec, {"defaultBackend"});
  const auto rules = items_at(spec, {"rules"});
  TextSet hosts;
  for (std::size_t i = 0; i < rules.size(); ++i) {
    const std::string host = lowercase(text_at(rules[i], {"host"}));
    if (ingress.annotations.uses_regex) sites_with_regexes_.insert({ingress.object->namespace_name, host});
    const auto paths = items_at(rules[i], {"http", "paths"});
    for (std::size_t j = 0; j < paths.size(); ++j)
      paths_.push_back(
          {&ingress, fmt::format("{}/{}", i, j), host, &paths[j], &value_at(paths[j], {"backend"})});
    if (!default_backend.is_null() && hosts.insert(host).second)
      paths_.push_back({&ingress, fmt::format("default/{}", i), host, nullptr, &default_backend});
  }
  if (rules.empty() && !default_backend.is_null())
    paths_.push_back({&ingress, "default", "", nullptr, &default_backend});
}

std::string Ingresses::pattern_of(const Path& path) const {
  const std::string_view text = path_text(path.spec);
  if (path.spec == nullptr || path_type(path.spec) == "Exact") return {};
  if (path.ingress->annotations.uses_regex) return case_blind_start(text);
  // A regex outranks every prefix, so beside one they must be regexes too, for the longest to win.
  if (text == "/" || !sites_with_regexes_.contains({path.ingress->object->namespace_name, path.host}))
    return {};
  return path_type(path.spec) == "Prefix" ? literal_pattern(http::without_final_slash(text)) + "(?:/.*)?"
                                          : literal_pattern(text) + ".*";
}

void Ingresses::add_routes() {
  std::ranges::stable_sort(paths_, std::greater(), [](const Path& path) {
    return path.spec != nullptr ? path_text(path.spec).size() : 0;
  });
  for (const Path& path : paths_) {
    try {
      add_route(path);
    } catch (const Fault& fault) {
      warn(*path.ingress->object, "RouteDropped",
           fmt::format("the path {}: {}", path_text(path.spec), fault.what()));
    }
  }
  // Last, since an object's first fault is the one that is shown.
  for (const Ingress& ingress : ingresses_) {
    if (ingress.annotations.is_canary) continue;
    for (const std::string& name : ingress.annotations.unsupported)
      warn(*ingress.object, "UnsupportedAnnotation", fmt::format("the annotation {} has no effect", name));
  }
}

void Ingresses::add_route(const Path& path) {
  const Object& object = *path.ingress->object;
  json::object match = match_for(path);
  std::set<std::string> listeners;
  for (const Socket* socket : places_) {
    if (!socket->hides(path.host, {&object})) listeners.insert(socket->options.name);
  }
  if (places_.empty()) return;
  if (listeners.empty()) throw Fault(fmt::format("a Gateway's listener has the host {}", path.host));
  match["listeners"] = json::array(listeners.begin(), listeners.end());
  if (const std::string fault = services_.list.add(object, path.name, match, action_for(path));
      !fault.empty())
    warn(object, "RouteClosed", fault);
}

json::object Ingresses::match_for(const Path& path) const {
  json::object match;
  if (!path.host.empty()) match["hosts"] = path.host;
  // Here a wildcard stands for one label.
  if (path.host.starts_with('*'))
    match["headers"].emplace_object()["host"].emplace_object()["regex"] =
        fmt::format(R"((?i)[^.]+{}\.?(?::\d*)?)", literal_pattern(path.host.substr(1)));
  const std::string_view type = path_type(path.spec);
  const std::string_view text = path_text(path.spec);
  if (const std::string pattern = pattern_of(path); !pattern.empty()) {
    match["regex"] = pattern;
  } else if (type != "Exact" && (type == "Prefix" || text == "/")) {
    match["prefix"] = literal_prefix(text);
  } else {
    match[type == "Exact" ? "path" : "starts_with"] = literal_path(text);
  }
  return match;
}

Action Ingresses::action_for(const Path& path) {
  const Object& object = *path.ingress->object;
  const Annotations& annotations = path.ingress->annotations;
  const Caller caller{object, ancestors_, services_.policies.attached_to(object, "", ancestors_),
                      annotations.upstream_keys};
  Action action{annotations.route_keys, caller.policies, annotations.refusal};
  try {
    const json::value& service = value_at(*path.backend, {"service"});
    if (service.is_null()) throw Fault("a backend must be a Service");
    const auto number = integer_at(service, {"port", "number"});
    const Backend backend = services_.backends.resolve(
        {{Kind::service, object.namespace_name, std::string(text_at(service, {"name"}))},
         number ? std::to_string(*number) : std::string(text_at(service, {"port", "name"}))},
        caller);
    action.keys["upstream"] = backend.upstream;
    action.policies.insert(action.policies.end(), backend.policies.begin(), backend.policies.end());
    json::object rewrite;
    if (!annotations.rewrite_target.empty() && path.spec != nullptr)
      rewrite =
          rewrite_of(annotations.rewrite_target, path_type(path.spec) == "Exact" ? ".*" : pattern_of(path));
    if (!annotations.upstream_host.empty()) rewrite["host"] = annotations.upstream_host;
    if (!rewrite.empty()) action.keys["rewrite"] = std::move(rewrite);
  } catch (const Fault& fault) {
    warn(object, "InvalidReference", action.refusal = fault.what());
  } catch (const config::Invalid& invalid) {
    warn(object, "RouteClosed", action.refusal = invalid.what());
  }
  const std::string wildcard = "*" + path.host.substr(std::min(path.host.find('.'), path.host.size()));
  const bool has_tls = sites_with_tls_.contains({object.namespace_name, path.host}) ||
                       sites_with_tls_.contains({object.namespace_name, wildcard});
  // A certificate authority checks a host without TLS.
  if ((annotations.redirects_all_hosts || (annotations.redirects_tls_hosts && has_tls)) &&
      !path_text(path.spec).starts_with("/.well-known/acme-challenge")) {
    action.https_port = context_.options.ingress_ports.https;
    // A balancer in front may end TLS.
    const bool leads_nowhere = !annotations.redirects_all_hosts &&
                               context_.files.server.trusted_proxies.empty() &&
                               std::ranges::none_of(places_, &Socket::is_https);
    if (leads_nowhere && action.refusal.empty())
      action.refusal = "its host redirects to HTTPS, and no Ingress has a certificate";
  }
  return action;
}

}  // namespace tidegate::kubernetes
