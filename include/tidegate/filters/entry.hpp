#pragma once

#include "tidegate/filters/filter.hpp"

namespace tidegate::filters {

struct Kind;

/// A filter, or the use of a filter set, as a config lists it.
struct Entry {
  struct Format {
    void read(const config::Node& node, config::Reader& reader, Entry& entry) const;
    static void schema(JsonWriter& json);
    static void schema_of(JsonWriter& json, std::span<const Kind> some, bool with_ids_and_sets);
    static void dump(config::Dump& json, const Entry& entry);

    bool is_in_set = false;
  };

  /// Whether `skip_filters` means it by that name.
  bool goes_by(std::string_view name) const;

  /// Empty, with no filter, for the use of a set.
  std::string_view type;
  std::shared_ptr<Filter> filter;
  std::string used_set;
  /// Its own. Once it is spliced, those of the uses that brought it come before that.
  std::vector<std::string> ids;
  /// Once it is spliced, the sets that it came through.
  std::vector<std::string> sets;
  config::Place place;
  /// For a set's entry, which is read again for each use.
  std::shared_ptr<const config::Node> node;
  config::Place node_place;
};

struct Kind {
  std::string_view name;
  std::shared_ptr<Filter> (*make)();
  /// The key whose value may stand for all the options.
  std::string_view short_key = {};
  /// Whether that value is a list.
  bool takes_list = false;
};

std::span<const Kind> kinds();
/// Those that check a credential themselves.
std::vector<Kind> auth_kinds();
std::vector<std::string_view> names_of(std::span<const Kind> some);
/// For a program that links the gateway and has filters of its own, as the tests do. It must come before any
/// config is read.
void add_kind(const Kind& kind);

}  // namespace tidegate::filters
