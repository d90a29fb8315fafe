#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "address.hpp"
#include "kong_plugins.hpp"
#include "patterns.hpp"
#include "sources.hpp"
#include "tidegate/config/reader.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/routing/pattern.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

constexpr auto methods = std::to_array<std::string_view>(
    {"get", "put", "post", "delete", "options", "head", "patch", "trace", "query"});

constexpr auto descriptive_keys =
    std::to_array<std::string_view>({"$ref", "summary", "description", "servers", "parameters"});

/// Where an operation is served.
struct Server {
  /// Without its path. Empty if the file does not say.
  std::string url;
  /// Without a final slash.
  std::string base_path;
  Origin at;
};

Server server_at(std::string_view url, Origin at) {
  const std::string whole = url.starts_with("//") ? "https:" + std::string(url) : std::string(url);
  if (contains(whole, "://")) {
    const Address address = Address::parse(whole, at);
    return {address.endpoint(), std::string(http::without_final_slash(address.path)), at};
  }
  while (url.starts_with('/') || url.starts_with("./") || url.starts_with("../") || url == ".")
    take_until(url, '/');
  return {{}, std::string(http::without_final_slash("/" + std::string(url))), at};
}

std::string with_defaults(std::string_view url, const Value& variables) {
  // Postman's {{baseUrl}} stands for a host that the file does not know.
  if (url.starts_with("{{")) url.remove_prefix(std::min(url.find("}}") + 2, url.size()));
  std::string out;
  while (contains(url, "{")) {
    out += take_until(url, '{');
    const std::string_view name = take_until(url, '}');
    const Value& value = variables.member(name)["default"];
    out += value ? value.text() : Variable{as_variable_name(name)}.marked();
  }
  return out.append(url);
}

/// A concrete path comes before a templated one, and then the one that is concrete further to the left.
std::vector<std::int64_t> rank_of(std::string_view path) {
  std::vector<std::int64_t> rank = {contains(path, "{") ? 1 : 0};
  for (const std::string_view segment : split_outside_braces(path, '/'))
    rank.push_back(!contains(segment, "{")                                               ? 0
                   : segment.starts_with('{') && segment.find('}') == segment.size() - 1 ? 2
                                                                                         : 1);
  return rank;
}

Yaml match_of(std::string_view path) {
  std::string pattern;
  std::string regex;
  std::vector<std::string> names;
  bool needs_regex = false;
  while (contains(path, "{")) {
    const std::string_view before = take_until(path, '{');
    std::string name(take_until(path, '}'));
    // AWS's way to take the rest of a path.
    const bool is_greedy = name.ends_with('+');
    for (name = parameter_name_for(name.substr(0, name.size() - (is_greedy ? 1 : 0)));
         name.empty() || std::ranges::count(names, name) > 0;)
      name += '_';
    names.push_back(name);
    needs_regex |= is_greedy || !before.ends_with('/') || !(path.empty() || path.starts_with('/'));
    pattern += fmt::format("{}{{{}}}", before, name);
    regex += fmt::format("{}(?<{}>{})", routing::Pattern::quote(before), name, is_greedy ? ".+" : "[^/]+");
  }
  return needs_regex ? Yaml::map({{"regex", regex + routing::Pattern::quote(path)}})
                     : Yaml::map({{"path", pattern.append(path)}});
}

/// Some files tell two operations on one path apart by a query in its key.
Yaml query_of(std::string_view key) {
  std::string_view query = take_until(key, '#');
  take_until(query, '?');
  Yaml conditions;
  while (!query.empty()) {
    std::string_view value = take_until(query, '&');
    const std::string_view name = take_until(value, '=');
    conditions.set(name,
                   value.empty() || contains(value, "{") ? Yaml::map({{"present", true}}) : Yaml(value));
  }
  return conditions;
}

std::string name_of(std::string_view method, std::string_view path) {
  std::string name(method);
  for (const char c : path) {
    if (is_alnum(c) || !name.ends_with('-')) name += is_alnum(c) ? c : '-';
  }
  return name.substr(0, name.find_last_not_of('-') + 1);
}

/// The filter that would check a security scheme, or an empty value.
Yaml filter_for(const Value& scheme) {
  const std::string type = scheme["type"].text();
  const std::string http_scheme = lowercase(scheme["scheme"].text());
  const std::string place = scheme["in"].text();
  if (type == "apiKey" && (place == "header" || place == "query"))
    return Yaml::map({{"api_key", Yaml::map({{place, scheme["name"].text()}, {"forward", true}})}});
  if (type == "basic" || (type == "http" && http_scheme == "basic"))
    return Yaml::map({{"basic_auth", Yaml::map({{"forward", true}})}});
  if (type == "mutualTLS") return "client_cert";
  const std::string metadata = scheme["openIdConnectUrl"].text();
  if (type == "openIdConnect")
    return Yaml::map({{"jwt", Yaml::map({{"discover", metadata.substr(0, metadata.find("/.well-known/"))},
                                         {"audience", Variable{"AUDIENCE"}.marked()}})}});
  if (type == "oauth2" || (type == "http" && http_scheme == "bearer"))
    return Yaml::map({{"jwt", Yaml::map({{"discover", Variable{"ISSUER_URL"}.marked()},
                                         {"audience", Variable{"AUDIENCE"}.marked()}})}});
  return {};
}

bool is_backend_url(const std::string& text) {
  try {
    return !contains(text, "@") && !contains(http::Url::parse(text).target, "?");
  } catch (const config::Invalid&) {
    return false;
  }
}

class OpenApiReader {
 public:
  OpenApiReader(const Value& root, const Request& request, Model& model)
      : root_(root), request_(request), model_(model), is_swagger_(root["swagger"]) {}

  void read() {
    const Value& version = root_[is_swagger_ ? "swagger" : "openapi"];
    if (!version.text().starts_with(is_swagger_ ? "2" : "3"))
      throw Broken(version.at, "only the versions 2.0 and 3 can be read");
    for (const Value* path : root_["paths"].members()) {
      if (path->name.starts_with("x-")) continue;
      model_.notes.attempt(Level::left_out, [&] { add_path(*path); });
    }
  }

 private:
  /// Follows $ref within the file. Throws Unsupported for any other.
  const Value& resolved(const Value& value) const {
    constexpr int max_hops = 32;
    const Value* target = &value;
    for (int hops = 0; const Value& reference = (*target)["$ref"]; ++hops) {
      const std::string text = reference.text();
      if (!text.starts_with("#/"))
        throw Unsupported(reference.at,
                          fmt::format("{}, which is in another file; bundle them into one", text));
      Arena arena;
      target = &root_;
      for (std::string_view pointer = http::percent_decode(std::string_view(text).substr(2), arena);
           !pointer.empty();) {
        std::string key(take_until(pointer, '/'));
        for (std::size_t at = key.find('~'); at != std::string::npos; at = key.find('~', at + 1))
          key.replace(at, 2, key[at + 1] == '1' ? "/" : "~");
        const std::size_t index = parse_number<std::size_t>(key).value_or(SIZE_MAX);
        target = target->kind == Value::Kind::list && index < target->children().size()
                     ? target->children()[index].get()
                     : &target->member(key);
      }
      if (!*target || hops == max_hops)
        throw Broken(reference.at, text + (*target ? " leads back to itself" : " is not in the file"));
    }
    return *target;
  }

  void add_path(const Value& entry) {
    const Layers item{{&entry, &resolved(entry)}};
    const std::string path = entry.name.substr(0, entry.name.find_first_of("?#"));
    if (!path.starts_with('/')) throw Broken(entry.at, "a path must start with a slash");
    for (const Value* map : item.maps) {
      for (const Value* key : map->members()) {
        if (std::ranges::count(methods, key->name) + std::ranges::count(descriptive_keys, key->name) == 0 &&
            (!key->name.starts_with("x-") || key->name.ends_with("any-method")))
          model_.notes.leave_out(key->at, key->name + " is no method that can be carried over");
      }
    }
    for (const std::string_view method : methods) {
      const Value& operation = item[method];
      if (operation.kind != Value::Kind::map) continue;
      Route route{operation["operationId"].text(name_of(method, path)), operation.at};
      route.description = as_plain_text(
          trim(operation["summary"].kind == Value::Kind::scalar ? operation["summary"].text() : ""));
      std::ranges::replace_if(route.description, is_control, ' ');
      const Server server = server_of(Layers{{&operation, &entry, &resolved(entry), &root_}});
      route.match = match_of(server.base_path + path);
      route.match.set("methods", std::vector{uppercase(method)});
      route.rank = rank_of(server.base_path + path);
      route.match.set("query", query_of(entry.name));
      route.rank.insert(route.rank.end(),
                        {-std::ssize(route.match.get("query").entries()), std::ssize(model_.routes)});
      send_to(route, server);
      offer_security(route, operation["security"] ? operation["security"] : root_["security"]);
      note_extensions(route, operation, entry);
      model_.routes.push_back(std::move(route));
    }
  }

  Server server_of(const Layers& holders) {
    if (is_swagger_) {
      const std::vector<std::string> schemes = holders["schemes"].texts();
      const bool is_secure = std::ranges::count(schemes, "https") + std::ranges::count(schemes, "wss") > 0;
      const Value& host = root_["host"];
      Server server = server_at(root_["basePath"].text(), host ? host.at : root_.at);
      if (!host.is_empty()) server.url = (is_secure ? "https://" : "http://") + host.text();
      return server;
    }
    const auto holder =
        std::ranges::find_if(holders.maps, [](const Value* each) { return !(*each)["servers"].is_empty(); });
    if (holder == holders.maps.end()) return {.at = root_.at};
    const std::vector<const Value*> servers = (**holder)["servers"].items();
    const Value& first = *servers.front();
    if (servers.size() > 1)
      note_once(first.at,
                "of several servers, the first gives the base path and, without --upstream, the backend");
    return server_at(with_defaults(first["url"].text(), first["variables"]), first.at);
  }

  void send_to(Route& route, const Server& server) {
    std::string url = request_.upstream.empty() ? server.url : request_.upstream;
    if (url.empty()) {
      url = Variable{"UPSTREAM_URL"}.marked();
      note_once(server.at,
                "the file names no host; set the variable UPSTREAM_URL to one such as http://10.0.0.5:8080, "
                "or import with --upstream");
    }
    const Address address = Address::parse(url, server.at);
    if (const std::string_view base = http::without_final_slash(address.path);
        !base.empty() && base != server.base_path)
      route.rewrite =
          Yaml::map({{"strip", server.base_path.empty() ? "/" : routing::Pattern::quote(server.base_path)},
                     {"prefix", base}});
    route.rewrite.set("host", address.host_header());
    route.action.set("upstream",
                     model_.add_upstream({address.scheme.empty() ? "backend" : address.name(), server.at,
                                          Yaml::map({{"endpoints", std::vector{address.endpoint()}}})}));
  }

  /// A request must meet one of the requirements, and so each scheme that it names.
  void offer_security(Route& route, const Value& requirements) const {
    const Value& schemes = root_[is_swagger_ ? "securityDefinitions" : "components.securitySchemes"];
    std::vector<Yaml> alternatives;
    std::vector<std::string> names;
    bool is_optional = false;
    bool is_expressible = true;
    for (const Value* requirement :
         requirements.kind == Value::Kind::list ? requirements.items() : std::vector<const Value*>()) {
      Yaml filters;
      Notes elsewhere;
      for (const Value* scheme : requirement->members()) {
        names.push_back(scheme->name);
        elsewhere.attempt(Level::note, [&] {
          const Value& definition = resolved(schemes.member(scheme->name));
          filters.add(filter_for(definition));
          if (definition["x-amazon-apigateway-authtype"] || definition["x-amazon-apigateway-authorizer"] ||
              definition["x-google-issuer"])
            route.notes.close(definition.at,
                              fmt::format("another gateway checks {}, and not the backend", scheme->name));
        });
      }
      is_optional |= requirement->children().empty();
      is_expressible &= filters.entries().size() == requirement->children().size();
      if (filters && std::ranges::count(alternatives, filters) == 0) alternatives.push_back(filters);
    }
    if (names.empty()) return;
    route.reason_for_offer = fmt::format("The backend checks {}.", fmt::join(names, ", "));
    Yaml members;
    for (const Yaml& filters : alternatives) members.add(filters.entries().front().second);
    const bool is_choice = is_optional || alternatives.size() > 1;
    if (!is_expressible || (is_choice && std::ranges::any_of(alternatives, [](const Yaml& filters) {
                              return filters.entries().size() > 1;
                            })))
      return;
    route.reason_for_offer += " To check that here too:";
    if (is_choice)
      route.offer.add(Yaml::map(
          {{"any_of", is_optional ? Yaml::map({{"filters", members}, {"optional", true}}) : members}}));
    if (!is_choice) route.offer = alternatives.front();
  }

  /// For a file that is the config of another gateway, and not only a backend's description.
  void note_extensions(Route& route, const Value& operation, const Value& item) const {
    for (const Value* holder : {&operation, &item, &root_}) {
      for (const auto& key : holder->children()) {
        const std::string_view name = key->name;
        constexpr std::string_view kong = "x-kong-plugin-";
        if (name.starts_with(kong) && is_kong_observer(name.substr(kong.size()))) {
          route.notes.leave_out(key->at, key->name + " has no counterpart");
        } else if (name.starts_with(kong)) {
          route.notes.close(
              key->at,
              key->name + " may be an access rule; import what deck file openapi2kong makes of this file");
        } else if (name == "x-amazon-apigateway-integration" || name == "x-amazon-apigateway-policy" ||
                   name == "x-google-backend") {
          route.notes.close(key->at,
                            key->name + " shows that another gateway serves it, and checks its security");
        }
      }
    }
  }

  void note_once(Origin at, const std::string& text) {
    if (noted_.insert(text).second) model_.notes.note(at, text);
  }

  const Value& root_;
  const Request& request_;
  Model& model_;
  bool is_swagger_;
  TextSet noted_;
};

}  // namespace

Model read_openapi(std::span<const Document> documents, const Request& request) {
  if (!request.upstream.empty() && !is_backend_url(request.upstream))
    throw std::invalid_argument(
        "--upstream takes a URL such as http://10.0.0.5:8080, with no user and no query");
  Model model;
  model.listener.settings.set("address", ":8080");
  for (const Document& document : documents) OpenApiReader(*value_of(document), request, model).read();
  return model;
}

}  // namespace tidegate::importers
