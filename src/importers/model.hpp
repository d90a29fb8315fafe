#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "filter_list.hpp"
#include "problems.hpp"
#include "tidegate/base/text.hpp"
#include "value.hpp"
#include "yaml.hpp"

namespace tidegate::importers {

/// Gives each thing of one kind a name that no other has.
class UniqueNames {
 public:
  /// The wanted name, made fit for a config, or else with "-2", "-3" and so on after it.
  std::string claim(std::string_view wanted);
  /// Gives the same name again for the same `identity`.
  std::string claim(std::string_view wanted, const std::string& identity);

 private:
  /// With the last number that was put after each.
  TextMap<int> taken_;
  std::map<std::pair<std::string, std::string>, std::string> by_identity_;
};

struct Route {
  /// Routes that come from one of the original's have one name, until they are written.
  std::string name;
  Origin at;
  /// Of two routes that match, the original takes the one with the lesser. Equals may come in any order.
  std::vector<std::int64_t> rank = {};
  int priority = 0;
  std::string description = {};
  Yaml match = {};
  Yaml rewrite = {};
  std::vector<Filter> filters = {};
  /// `upstream`, `respond` or another action, and keys such as `timeouts`.
  Yaml action = {};
  /// One that closes gives the route a `closed` filter.
  Notes notes = {};
  /// A filter that is offered in a comment, and why.
  Yaml offer = {};
  std::string reason_for_offer = {};
};

/// An upstream, a consumer or a top-level key.
struct Definition {
  std::string name;
  Origin at;
  Yaml settings = {};
  Notes notes = {};
};

/// What every reader makes of its source.
class Model {
 public:
  /// Gives its name. An upstream that was added with this name and these settings is not added again.
  std::string add_upstream(Definition upstream);
  /// Limits that are added with the same name, options and `kind` of scope share their allowance.
  void add_limit(FilterList& filters, const std::string& name, const Yaml& options,
                 const std::string& kind = {});
  /// For a source that has metrics.
  void add_admin_listener(Origin at);
  /// The first that is set under a name stays. Returns whether this is what now stands there.
  bool set_section(std::string name, Origin at, Yaml settings);
  /// The name of one that nothing else has been given.
  std::string new_variable(std::string_view purpose);
  /// Text that holds a variable, or else a new variable to hold it, which is named after `purpose`.
  std::string hide(const std::string& secret, std::string_view purpose, Origin at);
  /// A value for a request's header or query parameter, which is hidden if the name is that of a credential.
  std::string hide_if_credential(std::string_view name, const std::string& value, Origin at);
  /// The same for a regex, if it may spell a secret.
  std::string hide_regex_if_credential(std::string_view name, const std::string& regex, Origin at);

  Definition listener;
  std::vector<Definition> sections;
  std::vector<Definition> consumers;
  /// For `defaults.upstream`.
  Yaml upstream_defaults;
  std::vector<Definition> upstreams;
  std::vector<Route> routes;
  /// Of the whole. One that closes does so for every route.
  Notes notes;
  Yaml tests;

 private:
  UniqueNames upstream_names_;
  UniqueNames limit_names_;
  TextSet added_upstreams_;
  UniqueNames variable_names_;
  TextMap<std::string> variables_by_secret_;
};

/// Whether the name is that of a credential, and the text has a word in it that is no scheme such as
/// "Bearer".
bool may_spell_secret(std::string_view name, std::string_view text);

/// Notes each setting within the value that nothing has read. `owner` is for the message, as "the plugin
/// cors".
void report_unread(const Value& value, std::string_view owner, Notes& notes, Level level = Level::left_out);

/// As a config spells them.
std::string duration_of(double milliseconds);
std::string size_of(std::int64_t bytes);

}  // namespace tidegate::importers
