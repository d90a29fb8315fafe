#include "tidegate/kubernetes/crd.hpp"

#include <algorithm>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "policy_spec.hpp"

namespace tidegate::kubernetes {

namespace {

constexpr std::string_view keeps_unknown = "x-kubernetes-preserve-unknown-fields";

/// The first of its alternatives that has that member, or null.
const json::value& member_of_any(const json::value& schema, std::string_view name) {
  for (const json::value& alternative : items_at(schema, {"anyOf"})) {
    if (const json::value& found = member_of_any(alternative, name); !found.is_null()) return found;
  }
  return value_at(schema, {name});
}

/// A CRD's schema allows one type a value, and drops unknown keys in silence. So this one only describes, and
/// the gateway says in the status what is wrong.
json::object structural(const json::value& schema) {
  json::object made{{keeps_unknown, true}};
  if (const std::string_view description = text_at(schema, {"description"}); !description.empty())
    made["description"] = description;
  if (const json::value& items = member_of_any(schema, "items"); !items.is_null()) {
    if (!member_of_any(items, "properties").is_null()) made["items"] = structural(items);
  } else if (const json::object* properties = member_of_any(schema, "properties").if_object()) {
    json::object& own = made["properties"].emplace_object();
    for (const auto& property : *properties) {
      // Or `- api_key:` would lose its key.
      (own[property.key()] = structural(property.value())).as_object()["nullable"] = true;
    }
  }
  return made;
}

json::object spec_schema() {
  const std::string text = json_object([](JsonWriter& json) { config::Object<PolicySpec>{}.schema(json); });
  json::object spec = structural(json::parse(text, {}, {.max_depth = config::max_depth}));
  spec["type"] = "object";
  spec["required"] = json::array(1, "targetRefs");
  spec.at("properties").as_object()["targetRefs"] = json::parse(R"({
    "description": "HTTPRoutes, GRPCRoutes, Ingresses or Services in the policy's namespace.",
    "type": "array", "minItems": 1, "maxItems": 16,
    "items": {"type": "object", "required": ["kind", "name"], "x-kubernetes-preserve-unknown-fields": true, "properties": {
      "group": {"type": "string"},
      "kind": {"type": "string", "enum": ["HTTPRoute", "GRPCRoute", "Ingress", "Service"]},
      "name": {"type": "string"},
      "sectionName": {"type": "string", "description": "The name of a route's rule, or of a Service's port."}}}})");
  return spec;
}

}  // namespace

std::string traffic_policy_crd() {
  json::value crd = json::parse(R"json({
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "trafficpolicies.tidegate.dev", "labels": {"gateway.networking.k8s.io/policy": "Direct"}},
    "spec": {
      "group": "tidegate.dev",
      "names": {"kind": "TrafficPolicy", "plural": "trafficpolicies", "singular": "trafficpolicy", "categories": ["gateway-api"]},
      "scope": "Namespaced",
      "versions": [{
        "name": "v1alpha1", "served": true, "storage": true,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
          {"name": "Status", "type": "string", "jsonPath": ".status.ancestors[0].conditions[0].reason"},
          {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}],
        "schema": {"openAPIV3Schema": {
          "description": "Attaches filters, limits and guards to routes or Services.",
          "type": "object", "required": ["spec"],
          "properties": {"status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}}}]}})json");
  crd.at_pointer("/spec/versions/0/schema/openAPIV3Schema/properties").as_object()["spec"] = spec_schema();
  return json::serialize(crd);
}

}  // namespace tidegate::kubernetes
