#include "tidegate/kubernetes/objects.hpp"

#include <tuple>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "tidegate/base/hash.hpp"

namespace tidegate::kubernetes {

namespace {

json::object members_of(const json::value& value, std::initializer_list<std::string_view> names) {
  json::object kept;
  for (const std::string_view name : names) {
    if (const json::value& member = value_at(value, {name}); !member.is_null()) kept[name] = member;
  }
  return kept;
}

}  // namespace

ObjectId ObjectId::of(Kind kind, std::string_view key) {
  const std::string_view namespace_name = contains(key, "/") ? take_until(key, '/') : "";
  return {kind, std::string(namespace_name), std::string(key)};
}

std::string ObjectId::title() const {
  return fmt::format("{} {}", info(kind).name, namespace_name.empty() ? name : key());
}

json::value reduced(Kind kind, const json::value& object) {
  const json::value& all_metadata = value_at(object, {"metadata"});
  json::object metadata = members_of(
      all_metadata, {"name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp"});
  json::object kept;
  if (kind == Kind::name_space) {
    metadata["labels"] = value_at(all_metadata, {"labels"});
  } else if (kind == Kind::config_map || kind == Kind::secret) {
    const json::value& data = value_at(object, {"data"});
    kept["data"] =
        kind == Kind::secret ? members_of(data, {"tls.crt", "tls.key"}) : members_of(data, {"ca.crt"});
  } else {
    kept = members_of(object, {"spec", "status"});
  }
  if (kind == Kind::service)
    kept["spec"] = members_of(value_at(object, {"spec"}), {"type", "ports", "clusterIP", "externalIPs"});
  const json::object* annotations = value_at(all_metadata, {"annotations"}).if_object();
  if (annotations != nullptr && (kind == Kind::ingress || kind == Kind::ingress_class)) {
    json::object& own = metadata["annotations"].emplace_object();
    for (const auto& annotation : *annotations) {
      if (contains(annotation.key(), "ingress")) own.insert(annotation);
    }
  }
  kept["metadata"] = std::move(metadata);
  return kept;
}

Object::Object(Kind of_kind, json::value content)
    : ObjectId{of_kind, std::string(text_at(content, {"metadata", "namespace"})),
               std::string(text_at(content, {"metadata", "name"}))},
      whole(std::move(content)),
      fingerprint(hash64(metadata("uid"))) {
  const auto add = [&](std::initializer_list<std::string_view> path) {
    fingerprint = hash64(json::serialize(value_at(whole, path)), fingerprint);
  };
  for (const std::string_view member : {"generation", "labels", "annotations"}) add({"metadata", member});
  add({"spec"});
  add({"data"});
  // It has the addresses to publish.
  if (kind == Kind::service) add({"status"});
}

bool Object::is_older_than(const Object& other) const {
  const auto rank = [](const Object& object) {
    return std::tuple(object.metadata("creationTimestamp"), object.key(), object.kind);
  };
  return rank(*this) < rank(other);
}

}  // namespace tidegate::kubernetes
