#include <algorithm>
#include <set>
#include <utility>

#include "kong_plugins.hpp"
#include "tidegate/ratelimit/rule.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

/// Limits by their `per`.
using Windows = std::vector<std::pair<std::string, std::int64_t>>;

Windows windows_of(const KongPlugin& plugin) {
  Windows windows;
  for (const auto& [key, per] : {std::pair("second", "1s"),
                                 {"minute", "1m"},
                                 {"hour", "1h"},
                                 {"day", "day"},
                                 {"month", "month"},
                                 {"year", "year"}}) {
    if (plugin.config[key]) windows.emplace_back(per, plugin.config[key].integer(0));
  }
  const std::vector<const Value*> limits = plugin.config["limit"].items();
  const std::vector<const Value*> sizes = plugin.config["window_size"].items();
  if (limits.size() != sizes.size())
    throw Broken(plugin.at, "limit and window_size must be lists of one length");
  for (std::size_t i = 0; i < limits.size(); ++i)
    windows.emplace_back(duration_of(1e3 * sizes[i]->real(0)), limits[i]->integer(0));
  return windows;
}

Yaml limit_in(const Windows& windows, const std::string& per, Yaml otherwise) {
  const auto found = std::ranges::find(windows, per, &Windows::value_type::first);
  return found != windows.end() ? Yaml(found->second) : std::move(otherwise);
}

std::string key_of(const KongPlugin& plugin, KongEffects& effects) {
  const Value& setting = plugin.config[plugin.config["identifier"] ? "identifier" : "limit_by"];
  const std::string by = setting.fixed("consumer");
  if (by == "header") return "header:" + plugin.config["header_name"].fixed();
  if (by == "service") return "all";
  if (by == "consumer-group" && effects.knows_caller) return "plan";
  if (by == "path") effects.notes.leave_out(setting.at, "a limit by path; it counts by the client's address");
  if (by == "credential" && effects.knows_caller)
    effects.notes.note(setting.at, "the limit counts a consumer's credentials together");
  return effects.knows_caller && (by == "consumer" || by == "credential") ? "consumer" : "ip";
}

void add_redis(const KongPlugin& plugin, KongEffects& effects) {
  const auto setting = [&](std::string_view key) -> const Value& {
    const Value& old = plugin.config[fmt::format("redis_{}", key)];
    return old ? old : plugin.config["redis"][key];
  };
  if (setting("host").is_empty())
    throw Unsupported(plugin.at,
                      "the limit's Redis has no host; a cluster or sentinels go into the redis block");
  const std::string url = fmt::format(
      "{}://{}:{}/{}", setting("ssl").flag() ? "rediss" : "redis", kong_text_with_variables(setting("host")),
      kong_text_with_variables(setting("port"), "6379"), setting("database").text("0"));
  const Yaml redis = Yaml::map({{"url", url},
                                {"username", kong_text_with_variables(setting("username"))},
                                {"password", effects.model.hide(kong_text_with_variables(setting("password")),
                                                                "redis_password", setting("password").at)}});
  if (!effects.model.set_section("redis", plugin.at, redis))
    effects.notes.leave_out(plugin.at, "a second Redis; all limits use the first");
}

/// All but the figures.
Yaml options_of(const KongPlugin& plugin, KongEffects& effects) {
  const Layers& config = plugin.config;
  const Value& policy = config[config["strategy"] ? "strategy" : "policy"];
  const std::string key = key_of(plugin, effects);
  Yaml options = Yaml::map({{"key", only_if(key != "ip", key)}});
  if (policy.fixed() == "cluster")
    effects.notes.leave_out(
        policy.at,
        "counting in Kong's database; each gateway counts for itself, unless you set store: redis");
  effects.notes.attempt(Level::left_out, [&] {
    if (policy.fixed() != "redis") return;
    add_redis(plugin, effects);
    options.set("store", config["sync_rate"].real(0) > 0 ? "redis_sync" : "redis");
    options.set("on_store_error", only_if(!config["fault_tolerant"].flag(true), "deny"));
  });
  options.set("headers", only_if(config["hide_client_headers"].flag(), false));
  if (config["error_code"].integer(429) != 429)
    effects.notes.leave_out(config["error_code"].at, "the limit's own error_code; it is 429");
  return options;
}

std::string name_of(const KongPlugin& plugin, const KongEffects& effects) {
  if (const Value& shared = plugin.config["namespace"]) return shared.text();
  const Value* service = effects.entities.owner(effects.route, "service");
  const bool is_by_service =
      plugin.config["limit_by"].fixed() == "service" || plugin.config["identifier"].fixed() == "service";
  const Value* scope = plugin.route != nullptr                      ? plugin.route
                       : plugin.service != nullptr || is_by_service ? service
                                                                    : nullptr;
  return scope == nullptr               ? "global"
         : kong_name_of(*scope).empty() ? fmt::format("line-{}", scope->at.line)
                                        : kong_name_of(*scope);
}

/// The instances for one consumer or group that take the place of `general`, which may be null.
std::vector<const KongPlugin*> take_overrides(KongEffects& effects, std::string_view name,
                                              const KongPlugin* general) {
  std::vector<const KongPlugin*> overrides = effects.take_for_callers(name);
  std::erase_if(overrides, [&](const KongPlugin* plugin) {
    if (!effects.knows_caller) return true;

    // Before Kong 3.4, a group's figures count only where an instance asks for them.
    const bool is_figures_only = plugin->group != nullptr && name != "rate-limiting" &&
                                 !plugin->config["strategy"] && !plugin->config["namespace"];
    return is_figures_only && (general == nullptr || !general->config["enforce_consumer_groups"].flag() ||
                               std::ranges::count(general->config["consumer_groups"].texts(),
                                                  kong_name_of(*plugin->group)) == 0);
  });
  return overrides;
}

bool has_same_scope(const KongPlugin& one, const KongPlugin& other) {
  return one.route == other.route && one.service == other.service;
}

/// Those that count in the leader's scope. An override of another scope frees its callers from them.
void add_limits(KongEffects& effects, const KongPlugin& leader,
                const std::vector<const KongPlugin*>& overrides) {
  const Windows base = leader.is_for_some_callers() ? Windows() : windows_of(leader);
  Windows all = base;
  std::vector<Windows> own_windows;
  for (const KongPlugin* plugin : overrides) {
    for (const auto& window :
         own_windows.emplace_back(has_same_scope(leader, *plugin) ? windows_of(*plugin) : Windows())) {
      if (!limit_in(all, window.first, {})) all.push_back(window);
    }
  }
  Yaml common = options_of(leader, effects);
  if (!overrides.empty()) common.set("key", "consumer");
  const bool slides =
      leader.name != "rate-limiting" && leader.config["window_type"].fixed("sliding") == "sliding";
  for (const auto& [per, unused] : all) {
    Yaml by_consumer;
    Yaml by_plan;
    std::set<const Value*> seen;
    for (std::size_t i = 0; i < overrides.size(); ++i) {
      const Value* consumer = overrides[i]->consumer;
      if (!seen.insert(consumer != nullptr ? consumer : overrides[i]->group).second) continue;
      (consumer != nullptr ? by_consumer : by_plan)
          .append(
              consumer != nullptr ? effects.consumers.name_of(*consumer) : kong_name_of(*overrides[i]->group),
              limit_in(own_windows[i], per, "unlimited"));
    }
    Yaml options = Yaml::map(
        {{"limit", limit_in(base, per, ratelimit::max_limit)},
         {"per", per},
         {"algorithm", only_if(is_digit(per.front()), slides ? "sliding_window" : "fixed_window")}});
    options.merge(common);
    options.set("overrides", std::move(by_consumer));
    options.set("plans", std::move(by_plan));
    effects.model.add_limit(effects.filters, name_of(leader, effects) + "-" + per, options,
                            leader.route != nullptr && !leader.config["namespace"] ? "route" : "");
  }
}

}  // namespace

void add_kong_rate_limits(KongEffects& effects, std::string_view name) {
  const KongPlugin* general = effects.take(name);
  std::vector<const KongPlugin*> overrides = take_overrides(effects, name, general);
  if (general != nullptr && key_of(*general, effects) != "consumer") {
    for (const KongPlugin* plugin : std::exchange(overrides, {}))
      effects.notes.leave_out(plugin->at,
                              "a limit for some consumers, where the route's limit is not by consumer");
  }
  // Kong keeps one count for each route and service that an instance is bound to.
  std::vector<const KongPlugin*> leaders;
  if (general != nullptr) leaders.push_back(general);
  for (const KongPlugin* plugin : overrides) {
    if (std::ranges::none_of(leaders,
                             [&](const KongPlugin* leader) { return has_same_scope(*leader, *plugin); }))
      leaders.push_back(plugin);
  }
  for (const KongPlugin* leader : leaders) add_limits(effects, *leader, overrides);
  if (general == nullptr) return;
  general->config.skip({"redis",
                        "redis_host",
                        "redis_port",
                        "redis_password",
                        "redis_username",
                        "redis_database",
                        "redis_timeout",
                        "redis_ssl",
                        "redis_ssl_verify",
                        "redis_server_name",
                        "fault_tolerant",
                        "sync_rate",
                        "error_message",
                        "path",
                        "header_name",
                        "dictionary_name",
                        "lock_dictionary_name",
                        "retry_after_jitter_max",
                        "disable_penalty",
                        "consumer_groups",
                        "enforce_consumer_groups"});
  general->report_unread(effects.notes);
}

}  // namespace tidegate::importers
