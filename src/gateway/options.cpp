#include "tidegate/gateway/options.hpp"

#include <fmt/format.h>

namespace tidegate::gateway {

namespace {

bool overlap(const server::ListenAddress& a, const server::ListenAddress& b) {
  const auto covers = [](const std::string& wide, const std::string& host) {
    return wide.empty() || wide == host || wide == (contains(host, ":") ? "::" : "0.0.0.0");
  };
  return a.port != 0 && a.port == b.port && (covers(a.host, b.host) || covers(b.host, a.host));
}

}  // namespace

void LogOptions::describe(config::Fields& fields) {
  using namespace config;
  static constexpr std::array<std::string_view, 5> levels = {"debug", "info", "warn", "error", "off"};
  fields.add("level", level, Choice{levels}, "Which diagnostics go to standard error.");
  fields.add("access", access, Or{"off", Text{}}, "stdout, off or a file's path.");
  if (!fields.checking() || !access || iequals(*access, "stdout")) return;
  access_file = fields.reader().resolve(*access);
  for (const std::string_view word : {"stderr", "true", "on", "yes"}) {
    if (iequals(*access, word))
      fields.error("access",
                   fmt::format("takes stdout, off or a path; for a file of this name, write ./{}", *access));
  }
}

void Options::describe(config::Fields& fields) {
  using namespace config;
  fields.allow_extensions();
  fields.require("listeners", listeners, non_empty_list(Shared<server::ListenerOptions>{}),
                 "Where clients connect.");
  fields.add("admin", admin, Optional{Object<server::AdminOptions>{}},
             "Without it, there is no admin listener.");
  fields.add("server", server, "Settings of the whole process.");
  fields.add("log", log, "Diagnostics and the access log.");
  fields.add("redis", redis, Optional{Object<redis::Options>{}},
             "Where limits are shared with other gateways.");
  fields.add("upstreams", upstreams, Map{Name("upstream"), Shared<upstream::Options>{}},
             "Services, by name.");
  fields.add("consumers", consumers, Map{Name("consumer"), Object<auth::ConsumerOptions>{}},
             "Who may call, by name.");
  fields.add("filters", filters, List{filters::Entry::Format{}}, "They run for every route, before its own.");
  fields.add("routes", routes, List{Shared<proxy::RouteOptions>{}}, "What is done with which requests.");
  if (!fields.checking()) return;
  has_routes_key = fields.has("routes");
  if (!has_routes_key)
    fields.note({},
                "there is no \"routes\", so every request gets a 404; if that is meant, write routes: []");
  check_listeners(fields);
}

void Options::check_listeners(config::Fields& fields) const {
  for (std::size_t i = 0; i < listeners.size(); ++i) {
    const server::ListenerOptions& listener = *listeners[i];
    const auto error = [&](std::string_view message) { fields.reader().error(listener.place, message); };
    if (listener.proxy_protocol && server.trusted_proxies.empty())
      error("proxy_protocol needs server.trusted_proxies, or it refuses every connection");
    if (admin && overlap(listener.address, admin->address))
      error(fmt::format("{} is also the admin listener's address", listener.address.text()));
    for (std::size_t earlier = 0; earlier < i; ++earlier) {
      if (overlap(listener.address, listeners[earlier]->address))
        error(fmt::format("{} is already taken by the listener on line {}", listener.address.text(),
                          listeners[earlier]->place.at.line));
    }
  }
}

std::string schema() {
  return json_object([](JsonWriter& json) {
    json.member("$schema", "http://json-schema.org/draft-07/schema#");
    json.member("title", "Tidegate config");
    config::Object<Options>{}.schema(json);
  });
}

}  // namespace tidegate::gateway
