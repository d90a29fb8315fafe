#include "tidegate/cache/selector.hpp"

#include <algorithm>
#include <vector>

#include "tidegate/base/text.hpp"
#include "tidegate/http/header_values.hpp"

namespace tidegate::cache {

namespace {

/// With the meaning that it had, in one spelling of many.
std::string normal_value(std::string_view name, std::string_view value) {
  if (name == "cookie" || name == "authorization") return std::string(value);
  const bool is_set_of_tokens =
      name == "accept-encoding" || name == "accept-language" || name == "accept-charset";
  std::vector<std::string> items;
  while (!value.empty()) {
    std::string& item = items.emplace_back(http::take_item(value));
    if (!is_set_of_tokens) continue;
    item = lowercase(item);
    std::erase(item, ' ');
  }
  if (is_set_of_tokens) std::ranges::sort(items);
  std::string normal;
  for (const std::string& item : items) normal.append(item).append(",");
  return normal;
}

}  // namespace

void append_part(std::string& key, std::string_view part) {
  const auto size = static_cast<std::uint32_t>(part.size());
  key.append(reinterpret_cast<const char*>(&size), sizeof size).append(part);
}

void append_header(std::string& key, const http::Headers& request, std::string_view name) {
  append_part(key, name);
  const std::optional<std::string_view> value = request.joined(name);
  append_part(key, value ? "=" + normal_value(name, *value) : "");
  for (const http::Header& header : request) {
    if (!http::is_lookalike(header.name, name) || iequals(header.name, name)) continue;
    append_part(key, header.name);
    append_part(key, header.value);
  }
}

Selector Selector::of(const http::Headers& response, Audience audience) {
  Selector selector{audience};
  for (std::string_view rest = response.joined("Vary").value_or(""); !rest.empty();) {
    // Names with only a space between them are malformed, and are still meant.
    for (std::string_view item = trim(take_until(rest, ',')); !item.empty();)
      selector.add(take_until(item, ' '));
  }
  return selector;
}

void Selector::add(std::string_view name) {
  if (!name.empty() && !has(name)) names.append(lowercase(name)).append(",");
}

bool Selector::has(std::string_view name) const {
  return http::lists_token(names, name);
}

bool Selector::admits(const Caller& caller) const {
  return audience == Audience::everyone || caller.proof == Caller::Proof::known ||
         (audience == Audience::same_caller_or_unverified && caller.proof == Caller::Proof::unverified);
}

void Selector::append_variant(std::string& key, const http::Headers& request, const Caller& caller) const {
  key += static_cast<char>(audience);
  append_part(key, audience == Audience::everyone ? "" : caller.digest);
  for (std::string_view rest = names; !rest.empty();) append_header(key, request, take_until(rest, ','));
}

}  // namespace tidegate::cache
