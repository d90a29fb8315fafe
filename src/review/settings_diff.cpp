#include "tidegate/review/settings_diff.hpp"

#include <algorithm>
#include <set>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "json_changes.hpp"
#include "tidegate/review/route_summary.hpp"

namespace tidegate::review {

namespace json = boost::json;
using Change = SettingsDiff::Change;

namespace {

struct DumpablePart {
  std::string name;
  std::optional<config::Position> at;
  /// As JSON. The argument is as for config::Dump.
  std::function<std::string(const TextSet*)> dump;
  std::function<std::string()> summary;
  /// It says how the config is laid out, and counts only if both have it.
  bool is_layout = false;
};

/// The filters that a route runs go by their types, under the key of those that it lists.
std::string route_json(const proxy::Route& route, const TextSet* hidden) {
  std::string text;
  config::Dump dump(text, hidden);
  dump.object([&] {
    if (route.options) dump.key("listed").raw(config::to_json(*route.options, hidden));
    dump.key(filters_key).object([&] {
      TextMap<int> counts;
      for (const proxy::Layer& layer : route.options ? route.listed_layers() : route.layers) {
        const std::string_view own_name = layer.filter->name();
        const std::string name = fmt::format("{}{}{}", layer.type, own_name.empty() ? "" : " ", own_name);
        const int count = ++counts[name];
        dump.key(count == 1 ? name : fmt::format("{} #{}", name, count))
            .raw(config::to_json(*layer.filter, hidden));
      }
    });
  });
  return text;
}

std::string summary_of(const proxy::Route& route, const gateway::Snapshot& snapshot) {
  const RouteSummary summary(route, snapshot);
  std::string text = match_summary(route.options->match);
  if (route.options->priority != 0) text += fmt::format(", priority {}", route.options->priority);
  text += "; " + summary.text();
  return summary.other_filters.empty()
             ? text
             : fmt::format("{}; runs {}", text, fmt::join(summary.other_filters, ", "));
}

std::string summary_of(const upstream::Options& upstream) {
  if (upstream.discover) return upstream.discover->text();
  constexpr std::size_t most = 5;
  std::vector<std::string> addresses;
  for (const upstream::EndpointOptions& endpoint : upstream.endpoints) {
    if (addresses.size() <= most)
      addresses.push_back(addresses.size() < most ? endpoint.address.text() : "...");
  }
  return fmt::to_string(fmt::join(addresses, ", "));
}

std::vector<DumpablePart> parts_of(const gateway::Snapshot& snapshot) {
  const gateway::Options& options = snapshot.options;
  std::vector<DumpablePart> parts;
  const auto add = [&](std::string name, const auto& part, std::optional<config::Position> at = {}) {
    parts.push_back(
        {std::move(name), at, [&part](const TextSet* hidden) { return config::to_json(part, hidden); }});
  };
  const auto add_route = [&](std::string name, const proxy::Route& route,
                             std::optional<config::Position> at) {
    parts.push_back({std::move(name), at,
                     [&route](const TextSet* hidden) { return route_json(route, hidden); },
                     [&route, &snapshot] { return route.options ? summary_of(route, snapshot) : ""; }});
  };
  for (const auto& listener : options.listeners)
    add("listener " + listener->name_or_address(), *listener, listener->place.at);
  if (options.admin) add("admin", *options.admin);
  if (options.tracing) add("tracing", *options.tracing);
  for (const gateway::IncludeOptions& include : options.include) {
    add(fmt::format("include {}", fmt::join(include.files, ", ")), include, include.place.at);
    parts.back().is_layout = true;
  }
  if (options.acme) add("acme", *options.acme);
  add("server", options.server);
  add("log", options.log);
  if (options.redis) add("redis", *options.redis);
  if (options.cache) add("cache", *options.cache);
  if (!options.discovery.empty()) add("discovery", options.discovery);
  if (options.kubernetes) add("kubernetes", *options.kubernetes);
  for (std::size_t i = 0; i < options.errors.size(); ++i)
    add(fmt::format("errors[{}]", i), *options.errors[i]);
  for (const auto& [name, upstream] : options.upstreams) {
    add("upstream " + name, *upstream, upstream->at);
    parts.back().summary = [&listed = *upstream] { return summary_of(listed); };
  }
  for (const auto& [name, consumer] : options.consumers) add("consumer " + name, consumer, consumer.at);
  for (const auto& route : snapshot.routes)
    add_route("route " + route->options->name, *route, route->options->place.at);
  add_route("requests with no route", *snapshot.unrouted, {});
  return parts;
}

std::vector<Change> changes_of(const DumpablePart& before, const DumpablePart& after,
                               const TextSet& secrets) {
  const std::string old_text = before.dump(nullptr);
  const std::string new_text = after.dump(nullptr);
  if (old_text == new_text) return {};
  return changes_between({old_text, before.dump(&secrets)}, {new_text, after.dump(&secrets)});
}

SettingsDiff::Part describe(const DumpablePart& part, const gateway::Snapshot& snapshot) {
  return {part.name, part.at ? snapshot.options.place_of(*part.at) : "", part.summary ? part.summary() : ""};
}

/// One variable's stand-in may be just like another's, so these are compared as they are written.
std::vector<Change> changed_variables(const gateway::Snapshot& before, const gateway::Snapshot& after) {
  std::map<std::string, std::array<std::set<std::string>, 2>> by_key;
  for (const auto& [at, value] : before.assumed_values) by_key[value.key][0].insert(value.expressions);
  for (const auto& [at, value] : after.assumed_values) by_key[value.key][1].insert(value.expressions);
  const auto only_in = [](std::set<std::string> one, const std::set<std::string>& other) {
    std::erase_if(one, [&](const std::string& each) { return other.contains(each); });
    return one.empty() ? "" : json::serialize(json::array(one.begin(), one.end()));
  };
  std::vector<Change> changes;
  for (const auto& [key, sides] : by_key) {
    if (sides[0] != sides[1])
      changes.push_back({key, only_in(sides[0], sides[1]), only_in(sides[1], sides[0])});
  }
  return changes;
}

}  // namespace

SettingsDiff::SettingsDiff(const gateway::Snapshot& before, const gateway::Snapshot& after) {
  TextSet secrets = before.secrets;
  secrets.insert(after.secrets.begin(), after.secrets.end());
  const std::vector<DumpablePart> old_parts = parts_of(before);
  // Listeners on port 0 may share a name, and are then taken in their order.
  std::multimap<std::string_view, const DumpablePart*> unmatched;
  for (const DumpablePart& part : old_parts) unmatched.emplace(part.name, &part);

  std::map<Change, std::vector<std::size_t>> parts_by_change;
  for (const DumpablePart& part : parts_of(after)) {
    const auto old = unmatched.lower_bound(part.name);
    if (old == unmatched.end() || old->first != part.name) {
      if (!part.is_layout) added.push_back(describe(part, after));
      continue;
    }
    const std::vector<Change> changes = changes_of(*old->second, part, secrets);
    unmatched.erase(old);
    for (const Change& change : changes) parts_by_change[change].push_back(changed.size());
    if (!changes.empty()) changed.push_back(describe(part, after));
  }
  for (const auto& [name, part] : unmatched) {
    if (!part->is_layout) removed.push_back(describe(*part, before));
  }
  const std::vector<Change> variables = changed_variables(before, after);
  for (const Change& change : variables) parts_by_change[change].push_back(changed.size());
  if (!variables.empty()) changed.push_back({"missing variables and files"});

  std::map<std::vector<std::size_t>, std::vector<Change>> changes_by_parts;
  for (const auto& [change, parts] : parts_by_change) changes_by_parts[parts].push_back(change);
  for (auto& [parts, changes] : changes_by_parts) {
    Group& group = groups.emplace_back(Group{{}, std::move(changes)});
    for (const std::size_t position : parts) group.parts.push_back(changed[position].name);
  }
}

}  // namespace tidegate::review
