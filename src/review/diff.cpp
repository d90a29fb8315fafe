#include "tidegate/review/diff.hpp"

#include "tidegate/gateway/changes.hpp"

namespace tidegate::review {

using Flow = TrafficDiff::Flow;

namespace {

void write_flow(JsonWriter& json, const Flow& flow) {
  json.object([&] {
    json.nullable("url", flow.sample ? flow.sample->url : "");
    json.nullable("from", flow.from.name);
    json.nullable("to", flow.to.name);
    if (flow.sample) {
      json.member("method", flow.sample->method);
      json.key("headers").object([&] {
        for (const auto& [name, value] : flow.sample->headers) json.member(name, value);
      });
      json.nullable("listener", flow.sample->listener);
      json.member("client", flow.sample->client);
      json.key("scopes").values(flow.scopes);
    }
    json.nullable("from_place", flow.from.place);
    json.nullable("to_place", flow.to.place);
    json.key("auth_before").values(flow.from.auth);
    json.key("auth_after").values(flow.to.auth);
    json.key("filters_lost").values(flow.to.lacks_of(flow.from));
    json.key("weakened").values(flow.weakened);
  });
}

void write_flows(JsonWriter& json, std::string_view key, const std::vector<Flow>& flows) {
  json.key(key).array([&] {
    for (const Flow& flow : flows) write_flow(json, flow);
  });
}

void write_names(JsonWriter& json, std::string_view key, const std::vector<SettingsDiff::Part>& parts) {
  json.key(key).array([&] {
    for (const SettingsDiff::Part& part : parts) json.value(part.name);
  });
}

void write_group(JsonWriter& json, const SettingsDiff::Group& group) {
  json.key("parts").values(group.parts);
  json.key("changes").array([&] {
    for (const SettingsDiff::Change& change : group.changes) {
      json.object([&] {
        json.member("key", change.key);
        json.key("from").raw(change.from.empty() ? "null" : change.from);
        json.key("to").raw(change.to.empty() ? "null" : change.to);
      });
    }
  });
}

}  // namespace

Diff::Diff(const gateway::Snapshot& before, const gateway::Snapshot& after)
    : settings(before, after), traffic(before, after), reset(gateway::reset_state(before, after)) {
  for (const auto& [name, limit] : before.limits) {
    if (!after.limits.contains(name)) dropped.push_back("limit " + name);
  }
  if (before.options.server.workers != after.options.server.workers)
    needs_restart.emplace_back("server.workers");
}

void Diff::write_members(JsonWriter& json) const {
  write_flows(json, "moved", traffic.moved);
  write_flows(json, "undecided", traffic.undecided);
  json.member("complete", traffic.is_complete && traffic.unknown_matches.empty());
  json.key("opened_listeners").values(traffic.opened_listeners);
  json.key("less_auth").array([&] {
    for (const auto* flows : {&traffic.weakened_in_place, &traffic.moved, &traffic.undecided}) {
      for (const Flow& flow : *flows) {
        if (!flow.weakened.empty()) write_flow(json, flow);
      }
    }
  });
  write_flows(json, "newly_routed", traffic.newly_routed);
  write_names(json, "added", settings.added);
  write_names(json, "changed", settings.changed);
  write_names(json, "removed", settings.removed);
  json.key("settings").array([&] {
    for (const SettingsDiff::Group& group : settings.groups) json.object([&] { write_group(json, group); });
  });
  json.key("reset").values(reset);
  json.key("dropped").values(dropped);
  json.key("needs_restart").values(needs_restart);
}

}  // namespace tidegate::review
