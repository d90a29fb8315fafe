#pragma once

#include <string>

#include "support/tokens.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {

inline const std::string token_secret = "0123456789abcdef0123456789abcdef";

// acme's password is "open:sesame".
inline const std::string customers = R"(consumers:
  acme:
    plan: pro
    groups: [partners, eu]
    api_keys: [{key: acme-key, id: "2026"}, {key: acme-old-key, expires: 2020-01-01}]
    password: "$2y$04$G6dBRbx3UwNrMIq77ULRGePcaqtYAb9Q4YfiJ4y19gMLcPIOj9UrO"
    subjects: [{issuer: login, sub: "auth0|42"}]
    certificates: [cart.shop]
  globex: {plan: enterprise, api_keys: [globex-key]}
  hobbyist: {api_keys: [hobbyist-key]}
)";

inline std::string jwt_with(const std::string& keys = "") {
  return "{jwt: {secret: " + token_secret + ", issuer: login" + (keys.empty() ? "" : ", " + keys) + "}}";
}

inline std::string token_of(boost::json::object changes) {
  changes.emplace("iss", "login");
  return hs256_token(token_secret, claims(changes));
}

inline Header bearer(const std::string& token) {
  return {"Authorization", "Bearer " + token};
}

inline Request with_key_of(const std::string& consumer, const std::string& target = "/") {
  return {.target = target, .headers = {{"X-API-Key", consumer + "-key"}}};
}

/// A backend that answers with who called: "consumer/plan/groups".
class Callers : public testing::Test {
 protected:
  static constexpr std::string_view tell_backend =
      R"({request_headers: {set: {X-Consumer: "{consumer}", X-Plan: "{plan}", X-Groups: "{groups}"}}})";

  std::string behind(const std::string& filters) const {
    return proxy_behind(filters + ", " + std::string(tell_backend), backend) + customers;
  }

  /// The same, with an upstream named auth.
  std::string behind(const std::string& filters, const Backend& auth) const {
    return yaml(R"(
      upstreams: {app: {endpoints: ["$1"]}, auth: {endpoints: ["$2"]}}
      routes: [{name: all, upstream: app, filters: [$3, $4]}]
      )",
                backend, auth, filters, tell_backend) +
           "\n" + customers;
  }

  Backend backend{[](Exchange& exchange) {
    const Headers& headers = exchange.request().headers;
    exchange.reply(
        {.body = headers.get("X-Consumer") + "/" + headers.get("X-Plan") + "/" + headers.get("X-Groups")});
  }};
};

}  // namespace tidegate::test
