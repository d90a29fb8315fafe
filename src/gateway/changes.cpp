#include "tidegate/gateway/changes.hpp"

#include <fmt/ranges.h>

namespace tidegate::gateway {

namespace {

std::string_view name_of(const filters::Entry& entry) {
  return entry.filter ? entry.type : entry.used_set;
}

/// A hash of each part of the config, under its kind and name.
std::map<std::string, std::uint64_t> fingerprints(const Options& options) {
  std::map<std::string, std::uint64_t> parts;
  const auto add = [&](const std::string& name, const auto& part) {
    parts[name] = hash64(config::to_json(part), parts[name]);
  };
  for (const auto& listener : options.listeners) add("listener " + listener->name_or_address(), *listener);
  if (options.admin) add("admin", *options.admin);
  if (options.acme) add("acme", *options.acme);
  add("server", options.server);
  add("log", options.log);
  if (options.tracing) add("tracing", *options.tracing);
  if (options.cache) add("cache", *options.cache);
  if (options.redis) add("redis", *options.redis);
  if (!options.discovery.empty()) add("discovery", options.discovery);
  if (options.kubernetes) add("kubernetes", *options.kubernetes);
  for (const auto& [name, upstream] : options.upstreams) add("upstream " + name, *upstream);
  for (const auto& [name, consumer] : options.consumers) add("consumer " + name, consumer);
  if (!options.defaults.empty()) add("defaults", options.defaults);
  for (const IncludeOptions& include : options.include) add("include", include);
  for (const auto& reply : options.errors) add("errors", *reply);
  const auto add_entry = [&](const std::string& name, const filters::Entry& entry) {
    std::string text;
    config::Dump json(text, nullptr);
    filters::Entry::Format::dump(json, entry);
    parts[name] = hash64(text, parts[name]);
  };
  for (const filters::Entry& entry : options.filters)
    add_entry(fmt::format("filter {}", name_of(entry)), entry);
  for (const filters::Entry& entry : options.filters_after) add_entry("filters_after", entry);
  for (const auto& [name, entries] : options.filter_sets) {
    for (const filters::Entry& entry : entries) add_entry("filter set " + name, entry);
  }
  for (const auto& route : options.routes) add("route " + route->name, *route);
  return parts;
}

/// Whether what both lists have is in another order.
template <class Item, class Name>
bool reordered(const std::vector<Item>& before, const std::vector<Item>& after, const Name& name) {
  const auto shared_names = [&](const std::vector<Item>& of, const std::vector<Item>& with) {
    std::unordered_set<std::string_view> others;
    for (const Item& item : with) others.insert(name(item));
    std::vector<std::string_view> names;
    for (const Item& item : of) {
      if (others.erase(name(item)) > 0) names.push_back(name(item));
    }
    return names;
  };
  return shared_names(before, after) != shared_names(after, before);
}

}  // namespace

void list_changes(const Snapshot& before, const Snapshot& after, ReloadResult& result) {
  std::map<std::string, std::uint64_t> old_parts = fingerprints(before.options);
  for (const auto& [name, fingerprint] : fingerprints(after.options)) {
    const auto old = old_parts.extract(name);
    if (!old) result.added.push_back(name);
    if (old && old.mapped() != fingerprint) result.changed.push_back(name);
  }
  if (reordered(before.options.routes, after.options.routes,
                [](const auto& route) -> std::string_view { return route->name; }))
    result.changed.emplace_back("route order");
  if (reordered(before.options.filters, after.options.filters, name_of))
    result.changed.emplace_back("filter order");
  for (const auto& part : old_parts) result.removed.push_back(part.first);
  result.reset = reset_state(before, after);
}

std::vector<std::string> reset_state(const Snapshot& before, const Snapshot& after) {
  std::vector<std::string> reset;
  for (const auto& [name, limit] : after.limits) {
    const auto old = before.limits.find(name);
    const auto is_local = [](const ratelimit::Limit& one) {
      return one.options.store == ratelimit::LimitOptions::Store::local;
    };
    if (old != before.limits.end() &&
        (old->second->identity != limit->identity || is_local(*old->second) != is_local(*limit)))
      reset.push_back("limit " + name);
  }
  return reset;
}

std::string summary(const ReloadResult& result) {
  constexpr std::size_t most_names = 20;
  std::vector<std::string> clauses;
  const auto add = [&](std::string_view verb, std::span<const std::string> names) {
    if (names.empty()) return;
    const std::size_t shown = std::min(names.size(), most_names);
    clauses.push_back(
        fmt::format("{} {}{}", verb, fmt::join(names.first(shown), ", "),
                    shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : ""));
  };
  add("added", result.added);
  add("changed", result.changed);
  add("removed", result.removed);
  add("reset", result.reset);
  add("an upgrade or a restart is needed for", result.needs_restart);
  return clauses.empty() ? "nothing changed" : fmt::to_string(fmt::join(clauses, "; "));
}

}  // namespace tidegate::gateway
