#include "tidegate/kubernetes/status.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::kubernetes {

namespace {

constexpr std::size_t max_message_size = 1024;

const json::value& entry_like(const json::value& wanted, std::string_view member,
                              std::span<const json::value> entries) {
  static const json::value none;
  const auto found = std::ranges::find_if(entries, [&](const json::value& entry) {
    return value_at(entry, {member}) == value_at(wanted, {member});
  });
  return found != entries.end() ? *found : none;
}

class Merger {
 public:
  Merger(const Object& object, const gateway::ClusterOptions& options, Micros now)
      : object_(object), options_(options), now_(now) {}

  json::value merged(std::string_view member, const json::value& wanted) const {
    const auto old = items_at(object_.status(), {member});
    if (member == "parents") return merged_entries(wanted, old, "parentRef");
    if (member == "ancestors") return merged_entries(wanted, old, "ancestorRef");
    if (member == "conditions") return merged_conditions(wanted, old);
    if (member != "listeners") return wanted;
    json::array listeners;
    for (const json::value& listener : items_at(wanted, {}))
      listeners.push_back(with_times(listener, entry_like(listener, "name", old)));
    return listeners;
  }

 private:
  json::value with_time(json::value wanted, const json::value& old) const {
    const std::string_view since = text_at(old, {"lastTransitionTime"});
    const bool stays = !since.empty() && text_at(old, {"status"}) == text_at(wanted, {"status"});
    wanted.as_object()["lastTransitionTime"] = stays ? std::string(since) : timestamp_of(now_);
    return wanted;
  }

  json::value with_times(json::value entry, const json::value& old) const {
    entry.at("conditions") = merged_conditions(entry.at("conditions"), items_at(old, {"conditions"}));
    return entry;
  }

  json::array merged_conditions(const json::value& wanted, std::span<const json::value> old) const {
    json::array all;
    for (const json::value& each : old) {
      // These are only there while they hold.
      const std::string_view type = text_at(each, {"type"});
      if ((type != "PartiallyInvalid" && type != "OverlappingTLSConfig") ||
          !entry_like(each, "type", items_at(wanted, {})).is_null())
        all.push_back(each);
    }
    for (const json::value& each : items_at(wanted, {})) {
      auto* const place = std::ranges::find_if(
          all, [&](const json::value& other) { return text_at(other, {"type"}) == text_at(each, {"type"}); });
      if (place == all.end()) {
        all.push_back(with_time(each, nullptr));
      } else {
        *place = with_time(each, *place);
      }
    }
    return all;
  }

  /// Entries keep their order, or two controllers would take turns to change it.
  json::array merged_entries(const json::value& wanted, std::span<const json::value> old,
                             std::string_view reference) const {
    json::array all;
    std::vector<json::value> left(items_at(wanted, {}).begin(), items_at(wanted, {}).end());
    for (const json::value& entry : old) {
      const auto same = std::ranges::find_if(left, [&](const json::value& each) {
        return value_at(each, {reference}) == value_at(entry, {reference});
      });
      if (text_at(entry, {"controllerName"}) != options_.controller ||
          !covers(value_at(entry, {reference}))) {
        all.push_back(entry);
      } else if (same != left.end()) {
        all.push_back(with_times(*same, entry));
        left.erase(same);
      }
    }
    for (const json::value& entry : left) {
      if (covers(value_at(entry, {reference}))) all.push_back(with_times(entry, nullptr));
    }
    return all;
  }

  /// Other installations may have the same controller name, and serve other Gateways.
  bool covers(const json::value& reference) const {
    const std::string_view kind = text_at(reference, {"kind"});
    const std::string_view name = text_at(reference, {"name"});
    if (kind == info(Kind::ingress_class).name) return name == options_.ingress_class;
    if (kind != info(Kind::gateway).name) return options_.gateways.empty();
    return options_.covers_gateway(fmt::format(
        "{}/{}", unless_empty(text_at(reference, {"namespace"})).value_or(object_.namespace_name), name));
  }

  const Object& object_;
  const gateway::ClusterOptions& options_;
  Micros now_;
};

bool is_empty(const json::value& value) {
  if (const json::object* members = value.if_object())
    return std::ranges::all_of(*members, [](const auto& member) { return is_empty(member.value()); });
  return value.is_null() || (value.is_array() && value.get_array().empty());
}

}  // namespace

json::object condition(const Object& of, std::string_view type, bool holds, std::string_view reason,
                       std::string_view message) {
  return {{"type", type},
          {"status", holds ? "True" : "False"},
          {"reason", reason},
          {"message", printable(message.substr(0, max_message_size))},
          {"observedGeneration", integer_at(of.whole, {"metadata", "generation"}).value_or(0)}};
}

json::object status_changes(const Object& object, const json::object& wanted,
                            const gateway::ClusterOptions& options, Micros now) {
  const Merger merger(object, options, now);
  json::object changes;
  for (const auto& member : wanted) {
    json::value next = merger.merged(member.key(), member.value());
    const json::value& old = value_at(object.status(), {member.key()});
    if (next != old && !(is_empty(next) && is_empty(old))) changes[member.key()] = std::move(next);
  }
  return changes;
}

std::string timestamp_of(Micros time) {
  return fmt::format("{}Z", format_timestamp(time).substr(0, std::string_view("2000-01-01T00:00:00").size()));
}

}  // namespace tidegate::kubernetes
