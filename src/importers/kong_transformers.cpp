#include <algorithm>
#include <array>

#include "kong_plugins.hpp"
#include "patterns.hpp"
#include "tidegate/http/headers.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

/// Kong's verbs, in the order in which it applies them, with ours.
constexpr auto verbs = std::to_array<std::pair<std::string_view, std::string_view>>({{"remove", "remove"},
                                                                                     {"rename", "rename"},
                                                                                     {"replace", "replace"},
                                                                                     {"add", "default"},
                                                                                     {"append", "add"}});

struct Edit {
  std::string_view verb;
  std::string name;
  std::string value;
  Origin at;
};

/// `part` is a key such as "headers". The verbs are Kong's.
std::vector<Edit> edits_of(const KongPlugin& plugin, std::string_view part) {
  std::vector<Edit> edits;
  for (const auto& [verb, ours] : verbs) {
    for (const Value* item : plugin.config[fmt::format("{}.{}", verb, part)].items()) {
      // YAML takes `- Name: value` for a map.
      const Value* entry =
          item->kind == Value::Kind::map && item->children().size() == 1 ? item->members().front() : nullptr;
      const std::string text = entry != nullptr ? entry->name + ":" + entry->text() : item->text();
      const std::size_t colon = std::min(find_in_text(text, ":"), text.size());
      edits.push_back({verb, std::string(trim(text.substr(0, colon))),
                       std::string(trim(text.substr(std::min(colon + 1, text.size())))), item->at});
    }
  }
  return edits;
}

/// Such as `headers.x` or `uri_captures["id"]`, as a placeholder.
std::string placeholder_of(std::string_view lua, const Edit& edit) {
  lua = trim(lua);
  const std::size_t end = std::min(lua.find_first_of(".["), lua.size());
  const std::string_view table = lua.substr(0, end);
  std::string key(lua.substr(std::min(end + 1, lua.size())));
  if (key.ends_with(']')) std::erase_if(key, [](char c) { return c == ']' || c == '"' || c == '\''; });
  if (table == "headers") std::ranges::replace(key, '_', '-');
  const bool is_name =
      !key.empty() && std::ranges::all_of(key, [](char c) { return is_alnum(c) || c == '_' || c == '-'; });
  if (is_name && table == "headers") return "{header." + key + "}";
  if (is_name && table == "query_params") return "{query." + key + "}";
  if (is_name && table == "uri_captures") {
    // Only a path can use a group by its number, or one with the name of a placeholder.
    if (edit.verb == "uri" || (!is_digit(key.front()) && parameter_name_for(key) == key))
      return "{" + key + "}";
    throw Unsupported(
        edit.at,
        fmt::format("the capture {} can be used here only under a name of its own, as in (?<id>...)", key));
  }
  throw Unsupported(edit.at, "a template with Lua code has no counterpart; write a lua filter");
}

/// Turns each $(...) into a placeholder.
std::string with_placeholders(const Edit& edit) {
  std::string out;
  for (std::string_view rest = edit.value; !rest.empty();) {
    const std::string_view text = rest.substr(0, find_in_text(rest, "$("));
    expect_no_placeholder(text, edit.at);
    if (may_spell_secret(edit.name, as_plain_text(text)))
      throw Unsupported(edit.at, "a template that may hold a secret; write it with a variable");
    out += text;
    rest.remove_prefix(std::min(text.size() + 2, rest.size()));
    if (!rest.empty()) out += placeholder_of(take_until(rest, ')'), edit);
  }
  return out;
}

Yaml value_of(const Edit& edit, KongEffects& effects, bool is_request) {
  if (edit.verb == "remove" || edit.verb == "rename") return edit.value;
  if (is_request && contains(edit.value, "$(")) return with_placeholders(edit);
  const bool is_secret = is_request && http::names_credential(edit.name);
  if (is_secret)
    return Yaml::any_text(
        effects.model.hide_if_credential(edit.name, with_shell_variables(edit.value), edit.at));
  expect_no_placeholder(edit.value, edit.at);
  if (contains(edit.value, "${"))
    effects.notes.note(
        edit.at,
        fmt::format("the value of {} stays text; to have a variable there, write ${{ for $${{", edit.name));
  return Yaml::any_text(edit.value);
}

void add_edits(KongEffects& effects, FilterList& filters, std::string_view filter, std::vector<Edit> edits) {
  for (auto edit = edits.begin(); edit != edits.end(); ++edit) {
    const bool is_header = filter != "request_query";
    if (is_header && !is_editable_header(edit->name)) {
      const bool sets_host =
          filter == "request_headers" && iequals(edit->name, "Host") && edit->verb == "replace";
      if (sets_host) effects.host = with_placeholders(*edit);
      if (!sets_host)
        effects.notes.leave_out(edit->at, fmt::format("an edit of {}, which the gateway sets", edit->name));
      continue;
    }
    // Together these two set it.
    const auto twin = std::find_if(edit + 1, edits.end(), [&](const Edit& later) {
      return edit->verb == "replace" && later.verb == "add" && later.name == edit->name &&
             later.value == edit->value;
    });
    const std::string_view verb =
        twin != edits.end()
            ? "set"
            : std::ranges::find(verbs, edit->verb, &decltype(verbs)::value_type::first)->second;
    filters.edit(filter, verb, edit->name, value_of(*edit, effects, filter != "response_headers"));
    if (twin != edits.end()) edits.erase(twin);
  }
}

void add_body_edits(KongEffects& effects, const KongPlugin& plugin, bool is_request) {
  Yaml edits;
  for (const Edit& edit : edits_of(plugin, is_request ? "body" : "json")) {
    if (is_request && contains(edit.value, "$("))
      throw Unsupported(edit.at, "a template in a body's edit has no counterpart; write a lua filter");
    const bool has_value = edit.verb != "remove" && edit.verb != "rename";
    edits.add(Yaml::map({{"verb", edit.verb},
                         {"name", edit.name},
                         {"value", has_value ? Yaml::any_text(effects.model.hide_if_credential(
                                                   edit.name, edit.value, edit.at))
                                             : edit.value}}));
  }
  if (!edits) return;
  effects.filters.add_script("edit_json.lua",
                             Yaml::map({{"side", is_request ? "request" : "response"}, {"edits", edits}}));
  if (is_request)
    effects.notes.leave_out(
        plugin.at, "the edits of form and multipart bodies; a script edits JSON bodies of up to 1 MiB");
}

}  // namespace

void add_kong_request_transformer(KongEffects& effects, const KongPlugin& plugin) {
  // Templates read the request as it was before the plugin, as one filter's placeholders do.
  FilterList own = effects.filters.sibling();
  const std::vector<Edit> query = edits_of(plugin, "querystring");
  const bool query_reads_headers =
      std::ranges::any_of(query, [](const Edit& edit) { return contains(edit.value, "$(headers"); });
  if (query_reads_headers) add_edits(effects, own, "request_query", query);
  add_edits(effects, own, "request_headers", edits_of(plugin, "headers"));
  if (!query_reads_headers) add_edits(effects, own, "request_query", query);
  effects.filters.filters.insert(effects.filters.filters.end(), own.filters.begin(), own.filters.end());
  add_body_edits(effects, plugin, true);
  if (const Value& uri = plugin.config["replace.uri"])
    effects.path = with_placeholders({"uri", {}, uri.text(), uri.at});
  plugin.config.skip({"dots_in_keys"});
}

void add_kong_response_transformer(KongEffects& effects, const KongPlugin& plugin) {
  // A reply meets the filters last to first.
  FilterList own = effects.filters.sibling();
  add_edits(effects, own, "response_headers", edits_of(plugin, "headers"));
  effects.filters.filters.insert(effects.filters.filters.end(), own.filters.rbegin(), own.filters.rend());
  add_body_edits(effects, plugin, false);
  plugin.config.skip({"dots_in_keys"});
  for (const std::string_view key : {"add.json_types", "replace.json_types", "append.json_types"}) {
    const std::vector<std::string> types = plugin.config[key].texts();
    if (std::ranges::count(types, "string") != std::ssize(types))
      effects.notes.leave_out(plugin.config[key].at, "json_types; the values are text");
  }
}

}  // namespace tidegate::importers
