#include <algorithm>
#include <chrono>

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include "spring_route.hpp"
#include "tidegate/routing/pattern.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

/// The full form may hold several in one value.
std::vector<std::string> patterns_of(const SpringCall& predicate) {
  std::vector<std::string> patterns;
  for (const std::string& text : predicate.rest()) {
    for (const std::string_view pattern : split_outside_braces(text, ','))
      patterns.emplace_back(trim(pattern));
  }
  std::erase(patterns, "");
  if (patterns.empty()) throw Broken(predicate.at, predicate.name + " needs a value");
  return patterns;
}

void set_once(Yaml& map, const std::string& key, Yaml value, const SpringCall& predicate) {
  if (map.get(key))
    throw Unsupported(predicate.at, fmt::format("a second {} predicate for the same thing has no counterpart",
                                                predicate.name));
  map.set(key, std::move(value));
}

void set_named(Yaml& conditions, const std::string& kind, const std::string& name, Yaml value,
               const SpringCall& predicate) {
  Yaml named = conditions.get(kind);
  set_once(named, name, std::move(value), predicate);
  conditions.set(kind, std::move(named));
}

void add_paths(SpringPredicates& all, const SpringCall& predicate, Notes& notes) {
  if (!all.patterns.empty()) throw Unsupported(predicate.at, "a second Path predicate has no counterpart");
  all.takes_final_slash = predicate.argument("matchTrailingSlash").flag(true) &&
                          predicate.argument("matchOptionalTrailingSeparator").flag(true);
  all.patterns = patterns_of(predicate);
  if (const std::string last = lowercase(all.patterns.back()); last == "true" || last == "false") {
    all.takes_final_slash = last == "true";
    all.patterns.pop_back();
  }
  for (std::string& pattern : all.patterns) {
    const std::string written = pattern;
    const std::string known = pattern.substr(0, pattern.find(variable_start));
    // Where a value is missing, the closed route takes all that it might match.
    pattern = known.substr(0, known.rfind('/') + 1).append(contains(known, "/") ? "**" : "/**");
    notes.attempt(Level::closed, [&] { pattern = at_fallbacks(written, predicate.at); });
  }
}

void add_hosts(Yaml& conditions, const SpringCall& predicate) {
  std::vector<std::string> hosts;
  std::vector<std::string> regexes;
  bool needs_regex = false;
  bool has_only_names = true;
  for (const std::string& written : patterns_of(predicate)) {
    const std::string pattern = Variable::of(written) && !Variable::of(written)->fallback
                                    ? written
                                    : at_fallbacks(written, predicate.at);
    const std::vector<std::string_view> labels = split_outside_braces(pattern, '.');
    std::string regex;
    for (const std::string_view label : labels)
      regex += label == "**" ? R"((?:[^.]+\.)*)" : regex_of_segment(label, '.', nullptr) + R"(\.)";
    if (labels.back() == "**") {
      regex += "[^.]+";
    } else {
      regex.resize(regex.size() - 2);
    }
    const bool has_port = split_outside_braces(pattern, ':').size() > 1;
    regexes.push_back(regex + (has_port ? "" : "(:[0-9]+)?"));

    const std::string domain = pattern.substr(std::min(labels.front().size() + 1, pattern.size()));
    const bool is_wildcard = labels.front().find_first_of("*?{") != std::string_view::npos;
    has_only_names &=
        !has_port && domain.find_first_of("*?{") == std::string::npos && !(is_wildcard && domain.empty());
    needs_regex |= is_wildcard && labels.front() != "**";
    if (labels.front() == "**") hosts.push_back(domain);
    hosts.push_back(is_wildcard ? "*." + domain : pattern);
  }
  if (has_only_names) set_once(conditions, "hosts", hosts, predicate);
  if (needs_regex || !has_only_names)
    set_named(conditions, "headers", "Host", Yaml::map({{"regex", fmt::to_string(fmt::join(regexes, "|"))}}),
              predicate);
}

void add_value(Yaml& conditions, const std::string& kind, std::string_view name_key,
               const SpringCall& predicate, Model& model) {
  const std::string name = predicate.required(0, name_key).fixed();
  const Value& wanted = predicate.argument(1, "regexp");
  if (predicate.argument("predicate"))
    throw Unsupported(predicate.at, "a predicate that is a bean needs Java");
  const std::string regex = wanted.text();
  if (regex.empty()) return set_named(conditions, kind, name, Yaml::map({{"present", true}}), predicate);
  const std::string usual =
      spell_variables(regex, [](const Variable& each) { return each.fallback.value_or(""); });
  if (routing::Pattern::quote(usual) == usual)
    return set_named(conditions, kind, name, model.hide_if_credential(name, regex, wanted.at), predicate);
  set_named(conditions, kind, name,
            Yaml::map({{"regex", model.hide_regex_if_credential(name, wanted.fixed(), wanted.at)}}),
            predicate);
}

/// Throws Unsupported unless it has passed, in whatever zone.
void expect_past(const Value& time, const SpringCall& predicate) {
  const std::string day = time.fixed().substr(0, 10);
  const std::string long_enough_ago =
      fmt::format("{:%F}", fmt::gmtime(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() -
                                                                            std::chrono::days(1))));
  if (std::ranges::count(day, '-') != 2 || day >= long_enough_ago)
    throw Unsupported(predicate.at, "a route cannot begin or end at a time");
}

void add_predicate(SpringPredicates& all, const SpringCall& predicate, Model& model, Notes& notes) {
  if (predicate.is("Path")) return add_paths(all, predicate, notes);
  if (predicate.is("Host")) return add_hosts(all.conditions, predicate);
  if (predicate.is("Method")) return set_once(all.conditions, "methods", patterns_of(predicate), predicate);
  if (predicate.is("Header")) return add_value(all.conditions, "headers", "header", predicate, model);
  if (predicate.is("Query")) return add_value(all.conditions, "query", "param", predicate, model);
  if (predicate.is("Cookie")) return add_value(all.conditions, "cookies", "name", predicate, model);
  if (predicate.is("XForwardedRemoteAddr"))
    notes.note(predicate.at,
               "X-Forwarded-For counts only from the proxies in server.trusted_proxies; list them");
  if (predicate.is("RemoteAddr") || predicate.is("XForwardedRemoteAddr"))
    return set_once(all.conditions, "clients", patterns_of(predicate), predicate);
  if (predicate.is("After")) return expect_past(predicate.required(0, "datetime"), predicate);
  if (predicate.is("Before") || predicate.is("Between")) {
    expect_past(
        predicate.is("Before") ? predicate.required(0, "datetime") : predicate.required(1, "datetime2"),
        predicate);
    all.has_expired = true;
  } else if (predicate.is("Weight")) {
    all.weight_group =
        predicate.required(0, predicate.named()["weight.group"] ? "weight.group" : "group").fixed();
    all.weight =
        predicate.required(1, predicate.named()["weight.weight"] ? "weight.weight" : "weight").integer(0);
  } else {
    throw Unsupported(
        predicate.at,
        fmt::format("the predicate {} has no counterpart, and may be an access rule", predicate.name));
  }
}

}  // namespace

void SpringPredicates::add(const SpringCall& predicate, Model& model, Notes& notes) {
  notes.attempt(Level::closed, [&] {
    add_predicate(*this, predicate, model, notes);
    predicate.report_unread(notes);
  });
}

}  // namespace tidegate::importers
