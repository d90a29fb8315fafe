#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "problems.hpp"
#include "yaml.hpp"

namespace tidegate::importers {

struct Filter {
  bool operator==(const Filter&) const = default;
  /// As it stands in a list.
  Yaml entry() const { return options ? Yaml::map({{type, options}}) : Yaml(type); }

  std::string type;
  Yaml options = {};
  /// Names the set that it is written in with its neighbours, if several routes have them.
  std::string scope = {};
  /// Whether the original has it on every route.
  bool is_global = false;
};

/// A route's filters, in the order in which a request meets them.
class FilterList {
 public:
  void add(std::string type, Yaml options = {}) {
    filters.push_back({std::move(type), std::move(options), scope, is_global});
  }
  /// For the header filters and request_query: `verb` is a key such as "set". Edits that do not depend on
  /// their order share a filter.
  void edit(std::string_view type, std::string_view verb, const std::string& name, Yaml value = {});
  /// An empty list with the same scope, whose edits join none of these.
  FilterList sibling() const { return {{}, scope, is_global}; }
  /// Runs one of the scripts in lua/.
  void add_script(std::string_view file, Yaml config = {});

  std::vector<Filter> filters;
  /// For those that are added next.
  std::string scope;
  bool is_global = false;
};

/// The options of an any_of filter with this list of members.
inline Yaml any_of_options(const Yaml& members, bool is_optional) {
  return is_optional ? Yaml::map({{"filters", members}, {"optional", true}}) : members;
}

/// Whether a header filter takes the name.
bool is_editable_header(std::string_view name);
/// Throws Unsupported if a config would take a part of the text for a placeholder.
void expect_no_placeholder(std::string_view text, Origin at);

}  // namespace tidegate::importers
