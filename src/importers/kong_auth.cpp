#include <algorithm>

#include "kong_plugins.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

/// Filters of which a request must pass one.
using Alternatives = std::vector<Filter>;

Alternatives key_auth_of(const KongPlugin& plugin, Notes& notes) {
  const Layers& config = plugin.config;
  std::vector<std::string> names = config["key_names"].fixed_texts();
  if (names.empty()) names = {"apikey"};
  if (config["key_in_body"].flag())
    notes.leave_out(config["key_in_body"].at, "keys in the body, which are not looked for");
  if (!config["key_in_header"].flag(true))
    notes.note(config["key_in_header"].at, "a valid key is taken from the header too");
  config.skip({"realm"});
  Alternatives all;
  for (const std::string& name : names)
    all.push_back({"api_key", Yaml::map({{"header", name},
                                         {"query", only_if(config["key_in_query"].flag(true), name)},
                                         {"forward", only_if(!config["hide_credentials"].flag(), true)}})});
  return all;
}

Alternatives basic_auth_of(const KongPlugin& plugin, Notes& /*notes*/) {
  return {{"basic_auth", Yaml::map({{"realm", plugin.config["realm"].text()},
                                    {"forward", only_if(!plugin.config["hide_credentials"].flag(), true)}})}};
}

Alternatives jwt_of(const KongPlugin& plugin, Notes& notes) {
  const Layers& config = plugin.config;
  const auto first_of = [&](std::string_view key, std::string_view otherwise) {
    const std::vector<std::string> names = config[key].fixed_texts();
    if (names.size() > 1) notes.leave_out(config[key].at, fmt::format("all but the first of jwt's {}", key));
    return !config[key] ? std::string(otherwise) : names.empty() ? "" : names.front();
  };
  const std::string header = first_of("header_names", "");
  const double lifetime = config["maximum_expiration"].real(0);
  config.skip({"realm"});
  return {{"jwt", Yaml::map({{"key_claim", config["key_claim_name"].text("iss")},
                             {"header", only_if(!iequals(header, "authorization"), header)},
                             {"query", first_of("uri_param_names", "jwt")},
                             {"cookie", first_of("cookie_names", "")},
                             {"needs", config["claims_to_verify"].texts()},
                             {"max_lifetime", only_if(lifetime > 0, duration_of(1e3 * lifetime))},
                             {"leeway", "0s"}})}};
}

void add_alternatives(FilterList& filters, Alternatives alternatives, bool is_optional) {
  if (alternatives.size() == 1) {
    alternatives.front().options.set("optional", only_if(is_optional, true));
    return filters.add(alternatives.front().type, alternatives.front().options);
  }
  Yaml members;
  for (const Filter& filter : alternatives) members.add(filter.entry());
  filters.add("any_of", any_of_options(members, is_optional));
}

/// Kong's way to keep one consumer out, and to ask for any of several credentials.
std::vector<const Value*> take_terminated_consumers(KongEffects& effects) {
  std::vector<const Value*> terminated;
  std::erase_if(effects.plugins, [&](const KongPlugin* plugin) {
    if (plugin->name != "request-termination" || plugin->consumer == nullptr ||
        !plugin->config["trigger"].is_empty())
      return false;
    terminated.push_back(plugin->consumer);
    return true;
  });
  return terminated;
}

/// What Kong tells a service of the caller.
void add_caller_headers(KongEffects& effects, bool may_be_anonymous, bool has_tokens) {
  FilterList& filters = effects.filters;
  filters.edit("request_headers", "set", "X-Consumer-Username", "{consumer}");
  filters.edit("request_headers", has_tokens ? "set" : "remove", "X-Credential-Identifier", "{credential}");
  for (const char* name : {"X-Consumer-ID", "X-Consumer-Custom-ID"})
    filters.edit("request_headers", "remove", name);
  if (!may_be_anonymous) filters.edit("request_headers", "remove", "X-Anonymous-Consumer");
  if (effects.consumers.has_headers()) filters.add("consumer_headers");
}

}  // namespace

void add_kong_authentication(KongEffects& effects) {
  using Reader = Alternatives (*)(const KongPlugin&, Notes&);
  std::vector<Alternatives> required;
  Alternatives optional;
  const Value* anonymous = nullptr;
  bool is_global = true;
  bool has_tokens = false;
  for (const auto& [name, read] : {std::pair<std::string_view, Reader>("jwt", jwt_of),
                                   {"key-auth", key_auth_of},
                                   {"basic-auth", basic_auth_of}}) {
    const KongPlugin* plugin = effects.take(name);
    if (plugin == nullptr) continue;
    is_global &= effects.filters.is_global;
    has_tokens |= name == "jwt";
    if (name == "jwt" && plugin->config["secret_is_base64"].flag() != effects.consumers.has_base64_secrets())
      effects.notes.close(
          plugin->at,
          "secrets cannot be read as they stand here, since another jwt plugin has secret_is_base64");
    const Alternatives alternatives = read(*plugin, effects.notes);
    const Value* stand_in = effects.entities.find("consumers", plugin->config["anonymous"].text());
    if (stand_in == nullptr && !plugin->config["anonymous"].is_empty())
      effects.notes.leave_out(
          plugin->config["anonymous"].at,
          "requests with no credential, since the anonymous consumer is not in the files");
    if (stand_in == nullptr) required.push_back(alternatives);
    if (stand_in != nullptr) optional.insert(optional.end(), alternatives.begin(), alternatives.end());
    anonymous = stand_in != nullptr ? stand_in : anonymous;
    if (const Value& preflights = plugin->config["run_on_preflight"];
        !preflights.flag(true) && std::ranges::count(effects.filters.filters, "cors", &Filter::type) == 0)
      effects.notes.leave_out(
          preflights.at,
          "run_on_preflight: false; OPTIONS needs a credential too, unless a cors filter answers it");
    plugin->report_unread(effects.notes, Level::closed);
  }
  effects.knows_caller = !required.empty() || !optional.empty();
  if (!effects.knows_caller) return;

  effects.filters.is_global = is_global;
  std::vector<const Value*> terminated = take_terminated_consumers(effects);
  const bool refuses_anonymous = std::erase(terminated, anonymous) > 0;
  // Beside a plugin that must pass, one that may fail decides nothing.
  const bool is_optional = required.empty() && !refuses_anonymous;
  if (required.empty()) required.push_back(optional);
  for (const Alternatives& alternatives : required)
    add_alternatives(effects.filters, alternatives, is_optional);
  if (is_optional) {
    effects.filters.add_script("anonymous_consumer.lua",
                               Yaml::map({{"consumer", effects.consumers.name_of(*anonymous)}}));
    effects.notes.leave_out(anonymous->at,
                            "a wrong credential's passing as the anonymous consumer; it gets a 401");
  }

  Yaml excluded;
  for (const Value* consumer : terminated) excluded.add(effects.consumers.name_of(*consumer));
  if (excluded) effects.filters.add("require", Yaml::map({{"not_consumers", excluded}}));
  add_caller_headers(effects, is_optional, has_tokens);
}

void add_kong_acl(KongEffects& effects) {
  const KongPlugin* plugin = effects.take("acl");
  if (plugin == nullptr) return;
  if (!effects.knows_caller)
    throw Unsupported(plugin->at, "the plugin acl needs key-auth, basic-auth or jwt before it");
  const Layers& config = plugin->config;
  const std::vector<std::string> allowed = config[config["allow"].is_empty() ? "whitelist" : "allow"].texts();
  const std::vector<std::string> denied = config[config["deny"].is_empty() ? "blacklist" : "deny"].texts();
  effects.filters.add("require", Yaml::map({{"groups", allowed}, {"not_groups", denied}}));
  if (!config["hide_groups_header"].flag())
    effects.filters.edit("request_headers", "set", "X-Consumer-Groups", "{groups}");

  config.skip({"always_use_authenticated_groups"});
  plugin->report_unread(effects.notes, Level::closed);
}

}  // namespace tidegate::importers
