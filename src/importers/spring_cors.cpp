#include "spring_cors.hpp"

#include <algorithm>

#include "cors.hpp"
#include "model.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/routing/path_pattern.hpp"

namespace tidegate::importers {

namespace {

void add_rule(const Value& settings, FilterList& filters, Notes& notes) {
  CorsRule rule{settings.at,
                settings["allowed-origins"].texts(),
                settings["allowed-methods"].texts(),
                settings["allowed-headers"].texts(),
                settings["exposed-headers"].texts(),
                settings["allow-credentials"].flag(),
                settings["max-age"].integer(-1),
                true};
  for (const std::string& pattern : settings["allowed-origin-patterns"].texts())
    rule.origins.push_back(pattern.ends_with(":[*]") ? pattern.substr(0, pattern.size() - 3) + "*" : pattern);
  if (rule.methods.empty()) rule.methods = {"GET", "HEAD"};
  rule.add_to(filters, notes);
  report_unread(settings, "the CORS rule", notes);
}

}  // namespace

void add_spring_cors(const Value& own, const Value& global_rules, const PathCondition& path,
                     FilterList& filters, Notes& notes) {
  if (!own.is_empty()) return add_rule(own, filters, notes);
  const std::string stem = path.prefix ? *path.prefix + "/" : fixed_start(path.regex);

  for (const Value* rule : global_rules.members()) {
    const std::string pattern = http::with_first_slash(rule->name);
    const std::optional<std::string> prefix =
        PathCondition::of(pattern, PathCondition::Dialect::spring).prefix;
    if (prefix && routing::under_prefix(stem, *prefix)) {
      filters.is_global = true;
      return add_rule(*rule, filters, notes);
    }
    if (const std::string start = fixed_start(pattern); start.starts_with(stem) || stem.starts_with(start)) {
      notes.leave_out(rule->at,
                      fmt::format("the CORS rule for {}, where it covers only a part of a route", pattern));
    }
  }
}

}  // namespace tidegate::importers
