#include <algorithm>

#include <fmt/ranges.h>

#include "kong_plugins.hpp"
#include "openapi_parts.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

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

}  // namespace

void offer_security(Route& route, const Value& operation, const Value& root) {
  const Layers inherited{{&operation, &root}};
  // A request must meet one of these, and so each scheme that it names.
  const Value& requirements = inherited["security"];
  const Value& schemes = root[root["swagger"] ? "securityDefinitions" : "components.securitySchemes"];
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
        const Value& definition = resolve_reference(schemes.member(scheme->name), root);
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
  if (is_choice) route.offer.add(Yaml::map({{"any_of", any_of_options(members, is_optional)}}));
  if (!is_choice) route.offer = alternatives.front();
}

void note_gateway_extensions(Route& route, std::initializer_list<const Value*> holders) {
  for (const Value* holder : holders) {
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

}  // namespace tidegate::importers
