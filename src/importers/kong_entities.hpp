#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "documents.hpp"
#include "model.hpp"

namespace tidegate::importers {

/// An instance of a plugin, with what it is bound to.
struct KongPlugin {
  /// Of two instances that apply to a request, the one with more replaces the other.
  int specificity() const;
  bool is_for_some_callers() const { return consumer != nullptr || group != nullptr; }
  std::string title() const { return "the plugin " + name; }
  /// Reports the settings that nothing has read. One that is false asks for nothing.
  void report_unread(Notes& notes, Level level = Level::left_out) const;

  std::string name;
  Origin at;
  Layers config;
  const Value* service = nullptr;
  const Value* route = nullptr;
  const Value* consumer = nullptr;
  const Value* group = nullptr;
};

/// The entities of Kong's files, however they are nested, with their references followed.
class KongEntities {
 public:
  /// Throws Broken.
  KongEntities(std::span<const Document> documents, Notes& notes);

  /// `kind` is a key such as "services".
  const std::vector<const Value*>& all(std::string_view kind) const;
  /// By name or id. Null if there is none.
  const Value* find(std::string_view kind, const std::string& name) const;
  /// What it is nested in or refers to, or null. `kind` is a key such as "service".
  const Value* owner(const Value& entity, std::string_view kind) const;
  /// Those of a kind that belong to it.
  const std::vector<const Value*>& owned(const Value& entity, std::string_view kind) const;
  /// With decK's defaults for its kind, such as "route".
  Layers settings_of(const Value& entity, std::string_view kind) const;

  /// The enabled instances that can apply on the route.
  std::vector<const KongPlugin*> plugins_on(const Value& route) const;
  const std::vector<KongPlugin>& plugins() const { return plugins_; }

  /// Before format 3.0, a path needs no "~" to be a regex.
  bool is_before_3() const { return newest_version_ < 3; }
  bool has_plain_passwords() const { return has_plain_passwords_; }

 private:
  void collect(const Value& holder, std::string_view holders_kind);
  void index(const Value& entity, std::string_view kind);
  void link(const Value& entity, std::string_view kind, const Value& owner, std::string_view owners_kind);
  void follow_references(const Value& entity, std::string_view kind);
  const Value& referred_to(const Value& reference, std::string_view kind) const;
  void add_plugin(const Value& entity, Notes& notes);

  using Key = std::pair<const Value*, std::string_view>;

  std::vector<std::unique_ptr<Value>> roots_;
  std::map<std::string_view, std::vector<const Value*>> by_kind_;
  std::map<std::string_view, TextMap<const Value*>> by_name_;
  std::map<Key, const Value*> owners_;
  std::map<Key, std::vector<const Value*>> owned_;
  std::vector<KongPlugin> plugins_;
  /// By their route, or else their service, or else under null.
  std::multimap<const Value*, const KongPlugin*> plugins_by_scope_;
  double newest_version_ = 0;
  bool has_plain_passwords_ = true;
};

/// An entity's name, user name or id; or empty text.
std::string kong_name_of(const Value& entity);
/// Text for an address or a secret, with its variables of envsubst and of the env vault marked.
std::string kong_text_with_variables(const Value& value, std::string_view otherwise = {});
/// Throws Broken for one that Kong does not know, since leaving its route or plugin out could open something.
std::vector<std::string> kong_protocols_in(const Value& list);
/// If a variable decides, it counts as enabled, with a note of this level.
bool is_enabled_in_kong(const Value& entity, Notes& notes, Level level);
void report_unread_of_kong(const Value& entity, std::string_view title, Notes& notes,
                           Level level = Level::left_out);

}  // namespace tidegate::importers
