#include "kong_entities.hpp"

#include <algorithm>
#include <array>

#include "tidegate/config/reader.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

struct EntityKind {
  /// As lists of them are called, and as a reference to one is.
  std::string_view plural;
  std::string_view singular;
};

constexpr auto kinds = std::to_array<EntityKind>({
    {"services", "service"},
    {"routes", "route"},
    {"upstreams", "upstream"},
    {"consumers", "consumer"},
    {"consumer_groups", "consumer_group"},
    {"plugins", ""},
    {"targets", ""},
    {"acls", ""},
    {"keyauth_credentials", ""},
    {"basicauth_credentials", ""},
    {"jwt_secrets", ""},
    {"consumer_group_consumers", ""},
});

const EntityKind& kind_named(std::string_view name) {
  return *std::ranges::find_if(
      kinds, [&](const EntityKind& kind) { return kind.plural == name || kind.singular == name; });
}

/// An empty `holder` is the top of a file.
bool can_hold(std::string_view holder, std::string_view held) {
  if (holder.empty()) return true;
  if (held == "plugins") return holder != "upstreams" && !kind_named(holder).singular.empty();
  if (held == "routes") return holder == "services";
  if (held == "targets") return holder == "upstreams";
  return holder == "consumers" && kind_named(held).singular.empty();
}

}  // namespace

int KongPlugin::specificity() const {
  const int bindings =
      (route != nullptr ? 1 : 0) + (service != nullptr ? 1 : 0) + (is_for_some_callers() ? 1 : 0);
  return 16 * bindings +
         (consumer != nullptr ? 8
          : group != nullptr  ? 4
                              : 0) +
         (route != nullptr ? 2 : 0) + (service != nullptr ? 1 : 0);
}

void KongPlugin::report_unread(Notes& notes, Level level) const {
  for (const Value* map : config.maps) report_unread_of_kong(*map, title(), notes, level);
}

KongEntities::KongEntities(std::span<const Document> documents, Notes& notes) {
  for (const Document& document : documents) {
    const Value& root = *roots_.emplace_back(value_of(document));
    const Value& version = root["_format_version"];
    if (version.real(1.1) >= 4)
      throw Broken(version.at, "_format_version is newer than 3.0, which is the last that can be read");
    if (version) newest_version_ = std::max(newest_version_, version.real(0));
    has_plain_passwords_ &= root["_transform"].flag(true);
    root.skip({"_info", "_konnect", "_workspace", "_plugin_configs", "_comment", "_ignore", "vaults",
               "workspaces", "parameters"});
    collect(root, {});
  }
  for (const auto& [kind, entities] : by_kind_) {
    for (const Value* entity : entities) follow_references(*entity, kind);
  }
  for (const Value* entity : all("plugins")) add_plugin(*entity, notes);
  for (const KongPlugin& plugin : plugins_)
    plugins_by_scope_.emplace(plugin.route != nullptr ? plugin.route : plugin.service, &plugin);
  for (const auto& root : roots_) {
    for (const Value* rest : root->unread()) {
      const bool is_tls =
          rest->name == "certificates" || rest->name == "snis" || rest->name == "ca_certificates";
      // A WebAssembly filter can guard a route as a plugin can.
      notes.push_back(
          {rest->name == "filter_chains" ? Level::closed : Level::left_out, rest->at,
           is_tls
               ? rest->name + ": save them as files, and name those in the tls of a listener or an upstream"
               : rest->name + " has no counterpart"});
    }
  }
}

void KongEntities::collect(const Value& holder, std::string_view holders_kind) {
  for (const auto& [kind, singular] : kinds) {
    if (!can_hold(holders_kind, kind)) continue;
    const Value& list = holder[kind];
    if (list.kind != Value::Kind::list && !list.is_empty())
      throw Broken(list.at, fmt::format("{} takes a list", kind));
    for (const Value* entity : list.items()) {
      by_kind_[kind].push_back(entity);
      entity->skip({"id", "tags", "created_at", "updated_at", "ws_id", "_comment", "_ignore"});
      if (!singular.empty()) index(*entity, kind);
      if (!holders_kind.empty()) link(*entity, kind, holder, holders_kind);
      collect(*entity, kind);
    }
    // Each is reported by what reads it.
    holder.skip({kind});
  }
}

void KongEntities::index(const Value& entity, std::string_view kind) {
  TextMap<const Value*>& names = by_name_[kind];
  for (const std::string_view key : {"custom_id", "id"}) {
    if (!entity[key].is_empty()) names.emplace(entity[key].text(), &entity);
  }
  const std::string_view key = kind == "consumers" ? "username" : "name";
  const std::string name = entity[key].text();
  if (name.empty()) return;
  const Value*& known = names[name];
  if (known != nullptr && known != &entity && (*known)[key].text() == name)
    throw Broken(entity[key].at,
                 fmt::format("another {} has the name {}", kind_named(kind).singular, as_plain_text(name)));
  known = &entity;
}

void KongEntities::link(const Value& entity, std::string_view kind, const Value& owner,
                        std::string_view owners_kind) {
  if (owners_.emplace(Key{&entity, kind_named(owners_kind).singular}, &owner).second)
    owned_[{&owner, kind}].push_back(&entity);
}

void KongEntities::follow_references(const Value& entity, std::string_view kind) {
  for (const auto& [owners_kind, key] : kinds) {
    if (key.empty()) continue;
    const Value& reference = entity[key];
    if (reference.is_empty()) continue;
    reference.skip();
    if (owner(entity, key) == nullptr) link(entity, kind, referred_to(reference, owners_kind), owners_kind);
  }
  // A consumer and a group can each list the other.
  const auto join = [&](const Value& consumer, const Value& group) {
    owned_[{&consumer, "consumer_groups"}].push_back(&group);
  };
  if (kind == "consumer_group_consumers" && owner(entity, "consumer") != nullptr &&
      owner(entity, "consumer_group") != nullptr)
    join(*owner(entity, "consumer"), *owner(entity, "consumer_group"));
  if (kind != "consumers" && kind != "consumer_groups") return;
  const bool is_consumer = kind == "consumers";
  for (const Value* other : entity[is_consumer ? "groups" : "consumers"].items()) {
    other->skip();
    is_consumer ? join(entity, referred_to(*other, "consumer_groups"))
                : join(referred_to(*other, "consumers"), entity);
  }
}

const Value& KongEntities::referred_to(const Value& reference, std::string_view kind) const {
  const std::string name = reference.kind == Value::Kind::map ? kong_name_of(reference) : reference.text();
  if (const Value* found = find(kind, name)) return *found;
  throw Broken(reference.at, fmt::format("there is no {} {}; if it is in another file, name that too",
                                         kind_named(kind).singular, as_plain_text(name)));
}

void KongEntities::add_plugin(const Value& entity, Notes& notes) {
  const std::vector<std::string> protocols = kong_protocols_in(entity["protocols"]);
  const auto is_http = [](const std::string& each) {
    return each.starts_with("http") || each.starts_with("grpc") || each.starts_with("ws");
  };
  if (!is_enabled_in_kong(entity, notes, Level::left_out) ||
      (!protocols.empty() && std::ranges::none_of(protocols, is_http)))
    return;
  KongPlugin plugin{as_plain_text(entity["name"].text()),
                    entity.at,
                    {{&entity["config"]}},
                    owner(entity, "service"),
                    owner(entity, "route"),
                    owner(entity, "consumer"),
                    owner(entity, "consumer_group")};
  if (plugin.name.empty()) throw Broken(entity.at, "a plugin needs a name");
  if (const Value& shared = entity["_config"]) {
    const auto root = std::ranges::find_if(roots_, [&](const auto& each) {
      return static_cast<bool>((*each)["_plugin_configs"].member(shared.text()));
    });
    if (root == roots_.end())
      throw Broken(shared.at, "_plugin_configs has no " + as_plain_text(shared.text()));
    plugin.config.maps.push_back(&(**root)["_plugin_configs"].member(shared.text()));
  }
  if (std::ranges::count(protocols, "http") + std::ranges::count(protocols, "https") == 1)
    notes.note(entity["protocols"].at, plugin.title() + " now applies to HTTP and HTTPS alike");
  entity.skip({"config", "instance_name", "run_on"});
  report_unread_of_kong(entity, plugin.title(), notes);
  plugins_.push_back(std::move(plugin));
}

const std::vector<const Value*>& KongEntities::all(std::string_view kind) const {
  static const std::vector<const Value*> none;
  const auto found = by_kind_.find(kind);
  return found != by_kind_.end() ? found->second : none;
}

const Value* KongEntities::find(std::string_view kind, const std::string& name) const {
  const auto names = by_name_.find(kind);
  return names != by_name_.end() && names->second.contains(name) ? names->second.at(name) : nullptr;
}

const Value* KongEntities::owner(const Value& entity, std::string_view kind) const {
  const auto found = owners_.find({&entity, kind});
  return found != owners_.end() ? found->second : nullptr;
}

const std::vector<const Value*>& KongEntities::owned(const Value& entity, std::string_view kind) const {
  const auto found = owned_.find({&entity, kind});
  return found != owned_.end() ? found->second : all({});
}

Layers KongEntities::settings_of(const Value& entity, std::string_view kind) const {
  Layers layers{{&entity}};
  for (const auto& root : roots_) layers.maps.push_back(&(*root)["_info.defaults"][kind]);
  return layers;
}

std::vector<const KongPlugin*> KongEntities::plugins_on(const Value& route) const {
  const Value* service = owner(route, "service");
  std::vector<const Value*> scopes = {&route, nullptr};
  if (service != nullptr) scopes.push_back(service);
  std::vector<const KongPlugin*> found;
  for (const Value* scope : scopes) {
    for (auto [each, end] = plugins_by_scope_.equal_range(scope); each != end; ++each) {
      if (each->second->service == nullptr || each->second->service == service) found.push_back(each->second);
    }
  }
  return found;
}

std::string kong_name_of(const Value& entity) {
  for (const std::string_view key : {"name", "username", "custom_id", "id"}) {
    if (!entity[key].is_empty()) return entity[key].text();
  }
  return {};
}

std::string kong_text_with_variables(const Value& value, std::string_view otherwise) {
  constexpr std::string_view env_vault = "{vault://env/";
  const std::string text = value.text(otherwise);
  if (!text.starts_with(env_vault) || !text.ends_with('}') ||
      text.find('/', env_vault.size()) != std::string::npos)
    return with_shell_variables(text);
  return Variable{as_variable_name(text.substr(env_vault.size(), text.size() - env_vault.size() - 1))}
      .marked();
}

std::vector<std::string> kong_protocols_in(const Value& list) {
  constexpr auto known = std::to_array<std::string_view>(
      {"http", "https", "grpc", "grpcs", "ws", "wss", "tcp", "tls", "tls_passthrough", "udp"});
  std::vector<std::string> protocols = list.fixed_texts();
  for (std::string& protocol : protocols) {
    protocol = lowercase(trim(protocol));
    if (std::ranges::count(known, protocol) == 0)
      throw Broken(list.at,
                   fmt::format("there is no protocol \"{}\"{}", protocol, config::suggest(protocol, known)));
  }
  return protocols;
}

bool is_enabled_in_kong(const Value& entity, Notes& notes, Level level) {
  bool is_enabled = true;
  notes.attempt(level, [&] { is_enabled = entity["enabled"].flag(true); });
  return is_enabled;
}

void report_unread_of_kong(const Value& entity, std::string_view title, Notes& notes, Level level) {
  for (const Value* setting : entity.unread()) {
    if (setting->scalar == "false") setting->skip();
  }
  report_unread(entity, title, notes, level);
}

}  // namespace tidegate::importers
