#include "tidegate/gateway/config_test.hpp"

namespace tidegate::gateway {

using namespace config;

namespace {

/// Text that YAML's null leaves empty.
struct TextOrNull {
  void read(const Node& node, Reader& reader, std::string& value) const {
    if (node.kind != Node::Kind::null) format.read(node, reader, value);
  }
  static void schema(JsonWriter& json) { json.key("type").raw(R"(["string","number","boolean","null"])"); }
  static void dump(Dump& json, const std::string& value) {
    // A query may hold a key.
    value.empty() ? json.null() : contains(value, "?") ? json.secret(value) : json.guarded(value);
  }

  MaybeSecret format;
};

/// A condition, or YAML's null for "absent".
struct ConditionOrNull : Object<routing::ValueCondition> {
  void read(const Node& node, Reader& reader, routing::ValueCondition& condition) const {
    if (node.kind != Node::Kind::null) return Object::read(node, reader, condition);
    condition.present = false;
  }
  void schema(JsonWriter& json) const {
    json.key("anyOf").array([&] {
      json.object([&] { Object::schema(json); });
      json.raw(R"({"type":"null"})");
    });
  }
};

std::string checked_reason(std::string_view name) {
  return std::string(http::info(http::parse_reason(name)).name);
}

}  // namespace

void Expectation::describe(Fields& fields) {
  const Optional text{TextOrNull{}};
  const Map conditions{Checked(http::checked_header_name), ConditionOrNull{{"exact"}}};
  fields.add("route", route, text, "The route that takes it, or null for none.");
  fields.add("upstream", upstream, text, "Where it goes, or null if the gateway answers.");
  fields.add("target", target, text, "The path and query that the upstream gets.");
  fields.add("host", host, text, "The Host that the upstream gets.");
  fields.add("consumer", consumer, text, "Whom the auth filters take the caller for, or null for nobody.");
  fields.add("plan", plan, text, "The caller's plan, or null for none.");
  fields.add("status", status, Optional{Integer{200, 599}},
             "The reply's status. An upstream is taken to answer 200.");
  fields.add("reason", reason, Optional{TextOrNull{{{}, checked_reason}}},
             "Why the gateway refuses it, or null if it does not.");
  fields.add("headers", headers, conditions,
             "Headers that the upstream gets or, if the gateway answers, of its reply. Null is absent.");
  fields.add("response_headers", response_headers, conditions, "Headers that the client gets.");
  if (!fields.checking()) return;
  if (!route && !upstream && !target && !host && !consumer && !plan && !status && !reason &&
      headers.empty() && response_headers.empty())
    fields.error({}, "expects nothing, so it could never fail");

  for (const auto* listed : {&headers, &response_headers}) {
    for (const auto& [name, wanted] : *listed) {
      if (wanted.exact) http::hide_if_credential(fields, name, *wanted.exact);
    }
  }
}

void ConfigTest::describe(Fields& fields) {
  fields.add("name", name, Text{}, "For the report. By default, the method and the URL.");
  fields.require("request", request, Object<routing::SampleRequest>{"url"}, "What is asked.");
  fields.require("expect", expect, Object<Expectation>{}, "What must become of it.");
  if (fields.checking()) at = fields.place().at;
}

}  // namespace tidegate::gateway
