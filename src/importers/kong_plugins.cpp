#include "kong_plugins.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>

#include "address.hpp"
#include "cors.hpp"
#include "tidegate/base/json_writer.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

/// Kong's regex for the subdomains of a name, as a wildcard.
std::string origin_of(std::string origin) {
  if (origin.starts_with('^')) origin.erase(0, 1);
  if (origin.ends_with('$')) origin.pop_back();
  std::string plain = origin;
  std::erase(plain, '\\');
  for (const std::string_view any : {"://.*.", "://.+.", "://(.*).", "://(.+)."}) {
    if (const std::size_t at = plain.find(any); at != std::string::npos)
      plain.replace(at, any.size(), "://*.");
  }
  return plain == ".*" ? "*" : plain;
}

void add_cors(KongEffects& effects, const KongPlugin& plugin) {
  const Layers& config = plugin.config;
  CorsRule rule{plugin.at,
                {},
                config["methods"].texts(),
                config["headers"].texts(),
                config["exposed_headers"].texts(),
                config["credentials"].flag(),
                config["max_age"].integer(-1)};
  for (const Value* origin : config["origins"].items())
    rule.origins.push_back(origin_of(kong_text_with_variables(*origin)));
  if (rule.origins.empty()) rule.origins = {"*"};
  config.skip({"allow_origin_absent"});
  rule.add_to(effects.filters, effects.notes);
}

void add_correlation_id(KongEffects& effects, const KongPlugin& plugin) {
  const std::string name = plugin.config["header_name"].fixed("Kong-Request-ID");
  plugin.config.skip({"generator"});
  const bool echoes = plugin.config["echo_downstream"].flag();
  // The gateway does both with this header by itself.
  if (iequals(name, "X-Request-Id")) return;
  effects.filters.edit("request_headers", "default", name, "{request_id}");
  if (echoes) effects.filters.edit("response_headers", "set", name, "{header." + name + "}");
}

void add_ip_restriction(KongEffects& effects, const KongPlugin& plugin) {
  const auto listed = [&](std::string_view key, std::string_view old_key) {
    Yaml ranges;
    for (const std::string_view each : {key, old_key}) {
      for (const Value* range : plugin.config[each].items()) ranges.add(kong_text_with_variables(*range));
    }
    return ranges;
  };
  effects.filters.add("ip_filter", Yaml::map({{"allow", listed("allow", "whitelist")},
                                              {"deny", listed("deny", "blacklist")}}));
  plugin.config.skip({"message"});
  if (const Value& status = plugin.config["status"]; status.integer(403) != 403)
    effects.notes.leave_out(status.at, "ip-restriction's own status; it is 403");
}

void add_size_limit(KongEffects& effects, const KongPlugin& plugin) {
  const std::string unit = plugin.config["size_unit"].fixed("megabytes");
  const std::int64_t size =
      std::clamp<std::int64_t>(plugin.config["allowed_payload_size"].integer(128), 0, std::int64_t{1} << 40);
  if (const Value& needs_length = plugin.config["require_content_length"]; needs_length.flag())
    effects.notes.leave_out(needs_length.at,
                            "require_content_length; a body of no declared length is cut off at the bound");
  effects.filters.add("max_body", size_of(size << (unit == "megabytes" ? 20 : unit == "kilobytes" ? 10 : 0)));
}

void add_cache(KongEffects& effects, const KongPlugin& plugin) {
  Yaml key;
  for (const std::string& header : plugin.config["vary_headers"].fixed_texts()) key.add("header:" + header);
  effects.filters.add(
      "cache", Yaml::map({{"ttl", duration_of(1e3 * plugin.config["cache_ttl"].real(300))}, {"key", key}}));
  for (const std::string& method : plugin.config["request_method"].fixed_texts()) {
    if (method != "GET" && method != "HEAD") effects.notes.leave_out(plugin.at, "the caching of " + method);
  }
  effects.notes.note(plugin.at,
                     "the cache goes by each reply's Cache-Control and the whole query, and not by "
                     "content_type, response_code or vary_query_params");
  plugin.config.skip({"strategy", "memory", "content_type", "response_code", "cache_control",
                      "vary_query_params", "storage_ttl", "response_headers", "ignore_uri_case"});
}

void add_redirect(KongEffects& effects, const KongPlugin& plugin) {
  const std::int64_t status = plugin.config["status_code"].integer(301);
  const std::string location = plugin.config["location"].text();
  if (!plugin.config["keep_incoming_path"].flag()) {
    effects.action = Yaml::map(
        {{"respond", Yaml::map({{"status", status}, {"headers", Yaml::map({{"Location", location}})}})}});
    return;
  }
  const Address address = Address::parse(location, plugin.at);
  effects.action =
      Yaml::map({{"redirect",
                  Yaml::map({{"status", status}, {"scheme", address.scheme}, {"host", address.authority}})}});
}

void add_termination(KongEffects& effects, const KongPlugin& plugin) {
  const Layers& config = plugin.config;
  if (!config["trigger"].is_empty())
    throw Unsupported(
        config["trigger"].at,
        "request-termination's trigger has no counterpart; write a route that matches the header");
  std::string body = config["body"].text();
  const std::string message = config["message"].fixed();
  if (!message.empty()) {
    JsonWriter json(body);
    json.object([&] { json.member("message", message); });
  }
  const std::string type = config["content_type"].text("application/json; charset=utf-8");
  // A redirect comes before it.
  if (!effects.action)
    effects.action = Yaml::map(
        {{"respond", Yaml::map({{"status", config["status_code"].integer(503)},
                                {"headers", only_if(!body.empty(), Yaml::map({{"Content-Type", type}}))},
                                {"body", body}})}});
}

void add_grpc_web(KongEffects& effects, const KongPlugin& /*plugin*/) {
  effects.filters.add("grpc_web");
}

/// `level` is what it costs if the plugin, or a setting of it, cannot be carried over.
void carry_over(KongEffects& effects, std::string_view name, void (*add)(KongEffects&, const KongPlugin&),
                Level level) {
  const KongPlugin* plugin = effects.take(name);
  if (plugin == nullptr) return;
  effects.notes.attempt(level, [&] {
    add(effects, *plugin);
    plugin->report_unread(effects.notes, level);
  });
}

bool guards_nothing(std::string_view name) {
  constexpr auto harmless =
      std::to_array<std::string_view>({"cors", "correlation-id", "proxy-cache", "proxy-cache-advanced",
                                       "response-transformer", "grpc-web", "exit-transformer"});
  return std::ranges::count(harmless, name) > 0;
}

void report_rest(KongEffects& effects) {
  for (const KongPlugin* plugin : effects.plugins) {
    // No caller is ever known here, so it never runs.
    if (is_kong_observer(plugin->name) || (plugin->is_for_some_callers() && !effects.knows_caller)) continue;
    const bool is_everywhere = plugin->specificity() == 0 && !guards_nothing(plugin->name);
    // The first route reports it for all.
    if (is_everywhere && std::ranges::any_of(effects.model.notes, [&](const Note& note) {
          return note.level == Level::closed && note.at == plugin->at;
        }))
      continue;
    (is_everywhere ? effects.model.notes : effects.notes)
        .push_back({guards_nothing(plugin->name) ? Level::left_out : Level::closed, plugin->at,
                    fmt::format("{}{} has no counterpart{}", plugin->title(),
                                plugin->is_for_some_callers() ? " for some consumers alone" : "",
                                guards_nothing(plugin->name) ? "" : ", and may be an access rule")});
  }
}

std::string scope_of(const KongEffects& effects) {
  const auto has_own = [&](const Value* KongPlugin::*scope) {
    return std::ranges::any_of(effects.plugins,
                               [&](const KongPlugin* plugin) { return plugin->*scope != nullptr; });
  };
  const std::string name = has_own(&KongPlugin::route) ? kong_name_of(effects.route)
                           : has_own(&KongPlugin::service)
                               ? kong_name_of(*effects.entities.owner(effects.route, "service"))
                               : "global";
  return name.empty() ? "plugins" : name;
}

}  // namespace

const KongPlugin* KongEffects::take(std::string_view name) {
  const auto is_general = [&](const KongPlugin* plugin) {
    return plugin->name == name && !plugin->is_for_some_callers();
  };
  const auto found = std::ranges::find_if(plugins, is_general);
  if (found == plugins.end()) return nullptr;
  const KongPlugin* taken = *found;
  std::erase_if(plugins, [&](const KongPlugin* plugin) {
    return plugin->name == name && plugin->specificity() <= taken->specificity();
  });
  filters.is_global = taken->specificity() == 0;
  return taken;
}

std::vector<const KongPlugin*> KongEffects::take_for_callers(std::string_view name) {
  const auto is_it = [&](const KongPlugin* plugin) {
    return plugin->name == name && plugin->is_for_some_callers();
  };
  std::vector<const KongPlugin*> taken;
  std::ranges::copy_if(plugins, std::back_inserter(taken), is_it);
  std::erase_if(plugins, is_it);
  return taken;
}

KongEffects apply_kong_plugins(const Value& route, const KongEntities& entities,
                               const KongConsumers& consumers, Model& model) {
  KongEffects effects{entities, consumers, model, route, entities.plugins_on(route)};
  std::ranges::stable_sort(effects.plugins, std::greater(), &KongPlugin::specificity);
  effects.filters.scope = scope_of(effects);

  // In the order of Kong's priorities.
  carry_over(effects, "cors", add_cors, Level::left_out);
  carry_over(effects, "correlation-id", add_correlation_id, Level::left_out);
  effects.notes.attempt(Level::closed, [&] { add_kong_authentication(effects); });
  carry_over(effects, "ip-restriction", add_ip_restriction, Level::closed);
  carry_over(effects, "request-size-limiting", add_size_limit, Level::closed);
  effects.notes.attempt(Level::closed, [&] { add_kong_acl(effects); });
  for (const std::string_view name : {"rate-limiting", "rate-limiting-advanced"})
    effects.notes.attempt(Level::closed, [&] { add_kong_rate_limits(effects, name); });
  for (const std::string_view name : {"request-transformer-advanced", "request-transformer"})
    carry_over(effects, name, add_kong_request_transformer, Level::closed);
  for (const std::string_view name : {"response-transformer-advanced", "response-transformer"})
    carry_over(effects, name, add_kong_response_transformer, Level::closed);
  carry_over(effects, "redirect", add_redirect, Level::closed);
  carry_over(effects, "proxy-cache", add_cache, Level::left_out);
  carry_over(effects, "grpc-web", add_grpc_web, Level::left_out);
  carry_over(effects, "request-termination", add_termination, Level::closed);
  report_rest(effects);
  return effects;
}

}  // namespace tidegate::importers
