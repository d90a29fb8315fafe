#include "variables.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/base/text.hpp"

namespace tidegate::importers {

namespace {

bool is_name_character(char c) {
  return is_alnum(c) || c == '_';
}

/// For text that starts with "$". It sets `size` to the length of what it finds.
std::optional<Variable> shell_variable_at(std::string_view text, std::size_t& size) {
  const bool has_braces = text.starts_with("${");
  const std::string_view rest = text.substr(has_braces ? 2 : 1);
  Variable variable{{rest.begin(), std::ranges::find_if_not(rest, is_name_character)}};
  const std::string_view after = rest.substr(variable.name.size());
  if (variable.name.empty() || is_digit(variable.name.front())) return std::nullopt;
  size = text.size() - after.size();
  if (!has_braces) return variable.name == uppercase(variable.name) ? std::optional(variable) : std::nullopt;
  const std::size_t end =
      after.starts_with('}') || after.starts_with(":-") ? after.find('}') : std::string_view::npos;
  if (end == std::string_view::npos) return std::nullopt;
  if (end > 0) variable.fallback = after.substr(2, end - 2);
  size += end + 1;
  return variable;
}

}  // namespace

std::optional<Variable> Variable::of(std::string_view text) {
  if (!text.starts_with(variable_start) || text.find(variable_end) != text.size() - 1) return std::nullopt;
  std::string_view inner = text.substr(1, text.size() - 2);
  const bool has_fallback = contains(inner, ":");
  const std::string_view name = take_until(inner, ':');
  return Variable{std::string(name), has_fallback ? std::optional<std::string>(inner) : std::nullopt};
}

std::string Variable::marked() const {
  // A config cannot spell a brace in a fallback.
  if (fallback && (contains(*fallback, "}") || has_variables(*fallback))) return *fallback;
  return variable_start + name + (fallback ? ":" + *fallback : "") + variable_end;
}

std::string Variable::environment_name() const {
  return !name.empty() && std::ranges::all_of(name, is_name_character) ? name : as_variable_name(name);
}

std::string at_fallbacks(std::string_view text, Origin at) {
  return spell_variables(text, [&](const Variable& variable) {
    if (!variable.fallback)
      throw Unsupported(at,
                        fmt::format("the value of {} is needed for the import; write it in", variable.name));
    return *variable.fallback;
  });
}

std::string as_plain_text(std::string_view text) {
  return spell_variables(
      text, [](const Variable& variable) { return variable.fallback.value_or("${" + variable.name + "}"); });
}

std::string with_shell_variables(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    std::size_t size = 1;
    const std::optional<Variable> variable =
        text.starts_with('$') && (out.empty() || !is_alnum(out.back()) || text.starts_with("${"))
            ? shell_variable_at(text, size)
            : std::nullopt;
    out += variable ? variable->marked() : std::string(1, text.front());
    text.remove_prefix(variable ? size : 1);
  }
  return out;
}

std::size_t find_in_text(std::string_view text, std::string_view part, std::size_t from) {
  for (std::size_t i = from; i < text.size(); ++i) {
    if (text[i] == variable_start) i = std::min(text.find(variable_end, i), text.size() - 1);
    if (text.substr(i).starts_with(part)) return i;
  }
  return std::string_view::npos;
}

std::string as_variable_name(std::string_view text) {
  std::string name = uppercase(text);
  std::ranges::replace_if(
      name, [](char c) { return !is_alnum(c); }, '_');
  return name.empty() || is_digit(name.front()) ? "_" + name : name;
}

}  // namespace tidegate::importers
