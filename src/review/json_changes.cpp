#include "json_changes.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/format.h>

namespace tidegate::review {

namespace json = boost::json;
using Change = SettingsDiff::Change;

namespace {

/// Leaves out what only says how a part is written.
json::value meaning_of(const std::string& text) {
  json::object part = json::parse(text).as_object();
  if (json::value* listed = part.if_contains("listed")) {
    json::object route = std::move(listed->as_object());
    route.erase("skip_filters");
    route[filters_key] = part[filters_key];
    return route;
  }
  if (json::value* listed = part.if_contains("endpoints")) {
    json::object endpoints;
    for (json::value& endpoint : listed->as_array()) {
      const std::string address(endpoint.at("address").as_string());
      endpoint.as_object().erase("address");
      endpoints[address] = endpoint;
    }
    *listed = std::move(endpoints);
  }
  return part;
}

/// A value as it is compared, and as it may be shown. Both are null if it is absent.
struct Value {
  Value member(std::string_view key) const {
    return {exact->get_object().if_contains(key), shown->get_object().if_contains(key)};
  }

  /// The keys of some maps are hidden too.
  bool has_open_keys() const {
    return exact != nullptr && exact->is_object() && shown->is_object() &&
           std::ranges::equal(exact->get_object(), shown->get_object(), {}, &json::key_value_pair::key,
                              &json::key_value_pair::key);
  }

  std::string text() const { return shown != nullptr ? json::serialize(*shown) : ""; }

  const json::value* exact;
  const json::value* shown;
};

json::array keys_shared(const json::value& of, const json::value& with) {
  json::array keys;
  for (const auto& member : of.get_object()) {
    if (with.get_object().contains(member.key())) keys.emplace_back(member.key());
  }
  return keys;
}

bool mean_the_same(const json::value& one, const json::value& other, std::string_view key) {
  // The first of these wins, or the parts make one value.
  static constexpr auto ordered =
      std::to_array<std::string_view>({"key", "split_by", "errors", "certificates", "cluster", "addresses"});
  const bool is_set = one.is_array() && other.is_array() &&
                      std::ranges::find(ordered, key.substr(key.rfind('.') + 1)) == ordered.end();
  return is_set ? std::ranges::is_permutation(one.get_array(), other.get_array()) : one == other;
}

/// Filters of one type are numbered in their order. This gives each that is unchanged the number that it had,
/// so that one which is put before it does not make it look changed.
std::vector<std::string> aligned_keys(const json::object& before, const json::object& after) {
  const auto type_of = [](std::string_view key) { return key.substr(0, key.find(" #")); };
  std::vector<std::string> keys(after.size());
  for (const bool must_be_equal : {true, false}) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const json::key_value_pair& now = after.begin()[i];
      const auto* old = std::ranges::find_if(before, [&](const json::key_value_pair& each) {
        return type_of(each.key()) == type_of(now.key()) && (!must_be_equal || each.value() == now.value()) &&
               std::ranges::find(keys, std::string_view(each.key())) == keys.end();
      });
      if (keys[i].empty() && old != before.end()) keys[i] = old->key();
    }
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::string key = after.begin()[i].key();
    if (keys[i].empty()) keys[i] = before.contains(key) ? key + " (new)" : key;
  }
  return keys;
}

void rename_members(json::object& object, const std::vector<std::string>& keys) {
  json::object renamed;
  for (std::size_t i = 0; i < keys.size(); ++i) renamed[keys[i]] = std::move(object.begin()[i].value());
  object = std::move(renamed);
}

void compare(const Value& before, const Value& after, const std::string& key, std::vector<Change>& changes) {
  if (!before.has_open_keys() || !after.has_open_keys()) {
    if (before.exact == nullptr || after.exact == nullptr || !mean_the_same(*before.exact, *after.exact, key))
      changes.push_back({key, before.text(), after.text()});
    return;
  }
  const auto descend = [&](std::string_view name) {
    compare(before.member(name), after.member(name), fmt::format("{}{}{}", key, key.empty() ? "" : ".", name),
            changes);
  };
  for (const auto& member : before.exact->get_object()) descend(member.key());
  for (const auto& member : after.exact->get_object()) {
    if (!before.exact->get_object().contains(member.key())) descend(member.key());
  }
  if (key != filters_key) return;
  const json::array old_order = keys_shared(*before.exact, *after.exact);
  const json::array new_order = keys_shared(*after.exact, *before.exact);
  if (old_order != new_order)
    changes.push_back({"filter order", json::serialize(old_order), json::serialize(new_order)});
}

}  // namespace

std::vector<Change> changes_between(const PartJson& before, const PartJson& after) {
  std::array values = {meaning_of(before.exact), meaning_of(before.shown), meaning_of(after.exact),
                       meaning_of(after.shown)};
  std::vector<Change> changes;
  if (values[0].get_object().contains(filters_key)) {
    const auto keys =
        aligned_keys(values[0].at(filters_key).as_object(), values[2].at(filters_key).as_object());
    for (json::value& now : std::span(values).last(2)) rename_members(now.at(filters_key).as_object(), keys);
  }
  compare({&values[0], &values[1]}, {&values[2], &values[3]}, "", changes);
  return changes;
}

}  // namespace tidegate::review
