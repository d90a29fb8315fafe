#include "tidegate/http/caller.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::http {

std::optional<std::string_view> find_in(const Pairs& pairs, std::string_view name) {
  const auto found = std::ranges::find(pairs, name, &Pairs::value_type::first);
  return found == pairs.end() ? std::nullopt : std::optional(found->second);
}

bool Claims::has(std::string_view claim, std::string_view value) const {
  return std::ranges::find(items, std::pair(claim, value)) != items.end();
}

bool Claims::has_any(std::string_view claim, const std::vector<std::string>& values) const {
  return std::ranges::any_of(values, [&](const std::string& value) { return has(claim, value); });
}

std::string Caller::groups_text() const {
  std::string text;
  for (const std::string_view group : groups) {
    if (!text.empty()) text += ',';
    for (const char c : group) text += c == ',' ? "%2C" : std::string_view(&c, 1);
  }
  return text;
}

std::string Caller::summary() const {
  std::string text = consumer.empty() ? "no consumer" : fmt::format("consumer {}", consumer);
  if (!plan.empty()) text += fmt::format(", plan {}", plan);
  if (!groups.empty()) text += ", groups " + groups_text();
  if (!credential.empty()) text += fmt::format(", credential {}", credential);
  return text;
}

}  // namespace tidegate::http
