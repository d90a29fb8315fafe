#pragma once

#include "tidegate/filters/filter.hpp"

namespace tidegate::filters {

/// A filter as a config lists it.
struct Entry {
  struct Format {
    static void read(const config::Node& node, config::Reader& reader, Entry& entry);
    static void schema(JsonWriter& json);
    static void dump(config::Dump& json, const Entry& entry);
  };

  std::string_view type;
  std::shared_ptr<Filter> filter;
  config::Place place;
};

struct Kind {
  std::string_view name;
  std::shared_ptr<Filter> (*make)();
  /// The key whose value may stand for all the options.
  std::string_view short_key = {};
};

std::span<const Kind> kinds();
/// For a program that links the gateway and has filters of its own, as the tests do. It must come before any
/// config is read.
void add_kind(const Kind& kind);

}  // namespace tidegate::filters
