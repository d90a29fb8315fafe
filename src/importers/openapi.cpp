#include <algorithm>
#include <array>

#include "address.hpp"
#include "openapi_parts.hpp"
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
  void add_path(const Value& entry) {
    const Value& target = resolve_reference(entry, root_);
    const Layers item{{&entry, &target}};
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
      const Server server = server_of(Layers{{&operation, &entry, &target, &root_}});
      route.match = match_of(server.base_path + path);
      route.match.set("methods", std::vector{uppercase(method)});
      route.rank = rank_of(server.base_path + path);
      route.match.set("query", query_of(entry.name));
      route.rank.insert(route.rank.end(),
                        {-std::ssize(route.match.get("query").entries()), std::ssize(model_.routes)});
      send_to(route, server);
      offer_security(route, operation, root_);
      note_gateway_extensions(route, {&operation, &entry, &root_});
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
