#include "tidegate/filters/entry.hpp"

#include <fmt/format.h>

namespace tidegate::filters {

using config::Node;

namespace {

std::vector<std::string_view> kind_names() {
  std::vector<std::string_view> names;
  for (const Kind& kind : kinds()) names.push_back(kind.name);
  return names;
}

}  // namespace

void Entry::Format::read(const Node& node, config::Reader& reader, Entry& entry) {
  if (node.kind == Node::Kind::list)
    throw config::Invalid("is a list inside the list of filters; write its filters in its place");
  const bool bare = node.kind != Node::Kind::map;
  if (!bare && node.entries.size() != 1)
    throw config::Invalid(
        node.entries.empty()
            ? "needs a filter's name"
            : fmt::format(
                  "takes one filter; indent \"{}\" under \"{}\" if it is an option, or start it with a dash",
                  node.entries[1].key, node.entries[0].key));
  const std::vector<std::string_view> names = kind_names();
  const Kind& kind = kinds()[config::Choice{names}.index_of(bare ? reader.text(node) : node.entries[0].key)];
  const Node no_options{Node::Kind::map, node.at};
  const Node& options =
      bare || node.entries[0].value->kind == Node::Kind::null ? no_options : *node.entries[0].value;
  entry.type = kind.name;
  entry.filter = kind.make();
  reader.within(kind.name, options.at, [&] {
    entry.place = reader.place(node.at);
    config::Fields::read(
        options, reader, [&](config::Fields& fields) { entry.filter->describe(fields); }, kind.short_key);
  });
}

void Entry::Format::schema(JsonWriter& json) {
  const auto options_of = [&](const Kind& kind) {
    const std::shared_ptr<Filter> defaults = kind.make();
    config::Fields::schema(
        json, [&](config::Fields& fields) { defaults->describe(fields); }, kind.short_key);
    json.key("type").raw(kind.short_key.empty() ? R"(["object","null"])" : R"(["object","string","number"])");
  };
  json.key("anyOf").array([&] {
    json.object([&] { json.key("enum").values(kind_names()); });
    json.object([&] {
      json.member("type", "object");
      json.member("minProperties", 1);
      json.member("maxProperties", 1);
      json.member("additionalProperties", false);
      json.key("properties").object([&] {
        for (const Kind& kind : kinds()) json.key(kind.name).object([&] { options_of(kind); });
      });
    });
  });
}

void Entry::Format::dump(config::Dump& json, const Entry& entry) {
  json.object([&] {
    json.key(entry.type);
    config::Fields::dump(json, [&](config::Fields& fields) { entry.filter->describe(fields); });
  });
}

}  // namespace tidegate::filters
