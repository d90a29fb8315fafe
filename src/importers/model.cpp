#include "model.hpp"

#include <algorithm>
#include <cmath>

#include "tidegate/base/time.hpp"
#include "tidegate/http/headers.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

std::string fit_name(std::string_view wanted) {
  // It leaves room for the endings that names are given.
  constexpr std::size_t max_size = 160;
  const std::string plain = as_plain_text(wanted);
  std::string name;
  for (std::string_view rest = trim(plain); !rest.empty();) {
    const std::size_t length = utf8_sequence_length(rest);
    const std::string_view character = length == 0 || is_control(rest.front()) ? "-" : rest.substr(0, length);
    if (name.size() + character.size() > max_size) break;
    name += character;
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
  // As a key, YAML takes the second for a merge.
  return name.empty() || name == "<<" ? "unnamed" : name;
}

}  // namespace

std::string UniqueNames::claim(std::string_view wanted) {
  const std::string base = fit_name(wanted);
  std::string name = base;
  while (!taken_.try_emplace(name, 1).second) name = fmt::format("{}-{}", base, ++taken_.at(base));
  return name;
}

std::string UniqueNames::claim(std::string_view wanted, const std::string& identity) {
  std::string& name = by_identity_[{std::string(wanted), identity}];
  if (name.empty()) name = claim(wanted);
  return name;
}

std::string Model::add_upstream(Definition upstream) {
  std::string name = upstream.name = upstream_names_.claim(upstream.name, upstream.settings.flow());
  if (added_upstreams_.insert(name).second) upstreams.push_back(std::move(upstream));
  return name;
}

void Model::add_limit(FilterList& filters, const std::string& name, const Yaml& options,
                      const std::string& kind) {
  Yaml named = Yaml::map({{"name", limit_names_.claim(name, kind + options.flow())}});
  named.merge(options);
  filters.add("rate_limit", std::move(named));
}

void Model::add_admin_listener(Origin at) {
  set_section("admin", at, Yaml::map({{"address", "127.0.0.1:9901"}}));
  notes.note(at, "metrics are at /metrics of the admin listener, under other names");
}

bool Model::set_section(std::string name, Origin at, Yaml settings) {
  const auto found = std::ranges::find(sections, name, &Definition::name);
  if (found != sections.end()) return found->settings == settings;
  sections.push_back({std::move(name), at, std::move(settings)});
  return true;
}

std::string Model::new_variable(std::string_view purpose) {
  // A prefix keeps it from being a variable that the machine happens to have.
  return as_variable_name(variable_names_.claim("SECRET_" + as_variable_name(purpose)));
}

std::string Model::hide(const std::string& secret, std::string_view purpose, Origin at) {
  if (secret.empty()) return {};
  // What is left beside the variables can only be a scheme, such as "Bearer".
  const std::string around = spell_variables(secret, [](const Variable& /*variable*/) { return ""; });
  if (has_variables(secret) &&
      (around.empty() || iequals(trim(around), "bearer") || iequals(trim(around), "basic"))) {
    return spell_variables(secret, [&](const Variable& variable) {
      if (!variable.fallback || variable.fallback->empty()) return variable.marked();
      notes.note(
          at, fmt::format("set the variable {}, since its default is a secret", variable.environment_name()));
      return Variable{variable.name}.marked();
    });
  }
  std::string& name = variables_by_secret_[secret];
  if (name.empty()) {
    name = new_variable(purpose);
    notes.note(at, fmt::format("set the variable {} to the secret {}on this line", name,
                               purpose.ends_with("_regex") ? "regex " : ""));
  }
  return Variable{name}.marked();
}

std::string Model::hide_if_credential(std::string_view name, const std::string& value, Origin at) {
  const bool is_secret = http::names_credential(name) && value != "true" && value != "false";
  return is_secret ? hide(value, fmt::format("{}_value", name), at) : value;
}

std::string Model::hide_regex_if_credential(std::string_view name, const std::string& regex, Origin at) {
  return may_spell_secret(name, regex) ? hide(regex, fmt::format("{}_regex", name), at) : regex;
}

bool may_spell_secret(std::string_view name, std::string_view text) {
  constexpr std::ptrdiff_t shortest_secret = 4;
  for (const auto* start = text.begin(); (start = std::find_if(start, text.end(), is_alnum)) != text.end();) {
    const auto* end = std::find_if_not(start, text.end(), is_alnum);
    const std::string word = lowercase({start, end});
    if (end - start >= shortest_secret && word != "bearer" && word != "basic")
      return http::names_credential(name);
    start = end;
  }
  return false;
}

void report_unread(const Value& value, std::string_view owner, Notes& notes, Level level) {
  for (const Value* setting : value.unread()) {
    // Naming one key says more than naming the map that holds only it.
    while (setting->kind == Value::Kind::map && setting->children().size() == 1)
      setting = setting->children().front().get();
    notes.push_back({level, setting->at,
                     owner.empty()
                         ? setting->path() + " has no counterpart"
                         : fmt::format("{} of {} has no counterpart", setting->path(&value), owner)});
  }
}

std::string duration_of(double milliseconds) {
  constexpr double year = 365 * 24 * 3600e3;
  const std::chrono::milliseconds whole(std::llround(std::clamp(milliseconds, 1.0, year)));
  return whole.count() % 1000 == 0 ? format_duration(whole) : fmt::format("{}ms", whole.count());
}

std::string size_of(std::int64_t bytes) {
  for (const auto& [shift, unit] : {std::pair(30, "GiB"), {20, "MiB"}, {10, "KiB"}}) {
    if (bytes > 0 && bytes % (std::int64_t{1} << shift) == 0)
      return fmt::format("{}{}", bytes >> shift, unit);
  }
  return fmt::format("{}B", bytes);
}

}  // namespace tidegate::importers
