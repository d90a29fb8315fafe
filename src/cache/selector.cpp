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
  // Backends may go by the order of any other, as of two languages with one weight.
  const bool is_unordered = name == "accept-encoding";
  const bool ignores_case = is_unordered || name == "accept-language" || name == "accept-charset";
  std::vector<std::string> items;
  for (std::string_view rest = value; !rest.empty();) items.emplace_back(http::take_item(rest));
  if (value.ends_with(',')) items.emplace_back();
  for (std::string& item : items) item = ignores_case ? lowercase(item) : item;
  if (is_unordered) std::ranges::sort(items);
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
  if (!has_credentials) return;
  append_part(key, "");
  for (const http::Header& header : request) {
    // A browser sends many of the first two kinds, and looking for the words takes longer.
    if (header.field != http::Field::other || istarts_with(header.name, "Accept") ||
        istarts_with(header.name, "Sec-") || !http::names_credential(header.name))
      continue;
    append_part(key, lowercase(header.name));
    append_part(key, header.value);
  }
}

}  // namespace tidegate::cache
