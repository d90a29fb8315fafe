#include "spec.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::kubernetes {

namespace {

const json::value& member_in(const json::value& parent, std::string_view name, json::kind kind,
                             std::string_view kind_name) {
  if (!parent.is_object() && !parent.is_null())
    throw Fault(fmt::format("what should hold {} is not a map", name));
  const json::value& member = value_at(parent, {name});
  if (!member.is_null() && member.kind() != kind) throw Fault(fmt::format("{} is not {}", name, kind_name));
  return member;
}

bool holds(const json::value& expression, const json::value& labels) {
  const json::value& label = value_at(labels, {text_in(expression, "key")});
  const auto values = list_in(expression, "values", SIZE_MAX);
  const bool is_listed = !label.is_null() && std::ranges::find(values, label) != values.end();
  const std::string_view comparison = text_in(expression, "operator");
  if (comparison == "In" || comparison == "NotIn") return is_listed == (comparison == "In");
  if (comparison == "Exists" || comparison == "DoesNotExist")
    return label.is_null() != (comparison == "Exists");
  return false;
}

}  // namespace

std::span<const json::value> list_in(const json::value& parent, std::string_view name, std::size_t max_size) {
  const auto items = items_at(member_in(parent, name, json::kind::array, "a list"), {});
  if (items.size() > max_size) throw Fault(fmt::format("{} has more than {} entries", name, max_size));
  return items;
}

std::string_view text_in(const json::value& parent, std::string_view name, std::string_view by_default) {
  const json::value& member = member_in(parent, name, json::kind::string, "text");
  return member.is_null() ? by_default : text_at(member, {});
}

std::optional<std::int64_t> integer_in(const json::value& parent, std::string_view name, std::int64_t min,
                                       std::int64_t max) {
  const auto number = integer_at(member_in(parent, name, json::kind::int64, "a whole number"), {});
  if (number && (*number < min || *number > max))
    throw Fault(fmt::format("{} is not between {} and {}", name, min, max));
  return number;
}

std::optional<int> port_in(const json::value& parent, std::string_view name) {
  const auto port = integer_in(parent, name, 1, UINT16_MAX);
  return port ? std::optional(static_cast<int>(*port)) : std::nullopt;
}

const json::value& map_in(const json::value& parent, std::string_view name) {
  return member_in(parent, name, json::kind::object, "a map");
}

bool refers_to(const json::value& reference, Kind kind, std::optional<Kind> by_default) {
  const auto is = [&](std::string_view member, std::string_view wanted, std::string_view if_absent) {
    const json::value& given = value_at(reference, {member});
    return given.is_null() ? if_absent == wanted : given.is_string() && given.get_string() == wanted;
  };
  return is("group", info(kind).group(), by_default ? info(*by_default).group() : "") &&
         is("kind", info(kind).name, by_default ? info(*by_default).name : "");
}

ObjectId target_of(const json::value& reference, Kind kind, const Object& from) {
  return {kind, std::string(unless_empty(text_at(reference, {"namespace"})).value_or(from.namespace_name)),
          std::string(text_at(reference, {"name"}))};
}

json::object reference_to(const ObjectId& id) {
  json::object reference{{"group", info(id.kind).group()}, {"kind", info(id.kind).name}, {"name", id.name}};
  if (!id.namespace_name.empty()) reference["namespace"] = id.namespace_name;
  return reference;
}

bool has_section(const Object& target, std::string_view name) {
  return std::ranges::any_of(items_at(target.spec(), {target.kind == Kind::service ? "ports" : "rules"}),
                             [&](const json::value& each) { return text_at(each, {"name"}) == name; });
}

bool selects(const json::value& selector, const json::value& labels) {
  const json::object* wanted = map_in(selector, "matchLabels").if_object();
  const auto has = [&](const json::key_value_pair& label) {
    return value_at(labels, {label.key()}) == label.value();
  };
  return selector.is_object() && (wanted == nullptr || std::ranges::all_of(*wanted, has)) &&
         std::ranges::all_of(list_in(selector, "matchExpressions"),
                             [&](const json::value& each) { return holds(each, labels); });
}

}  // namespace tidegate::kubernetes
