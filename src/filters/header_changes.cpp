#include "header_changes.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace tidegate::filters {

namespace {

/// They outlive the removal of their headers.
std::vector<std::string_view> values_of(const http::Headers& headers, std::string_view name) {
  std::vector<std::string_view> values;
  for (const http::Header& header : headers) {
    if (iequals(header.name, name)) values.push_back(header.value);
  }
  return values;
}

}  // namespace

void HeaderChanges::describe(config::Fields& fields) {
  using namespace config;
  static constexpr std::array<std::string_view, 3> kept = {"first", "last", "unique"};
  const Checked name(http::checked_settable_header);
  fields.add("rename", rename_, Map{name, name}, "Old names, and new ones.");
  fields.add("copy", copy_, Map{Checked(http::checked_header_name), name},
             "Headers whose values are also added under another name.");
  fields.add("dedupe", dedupe_, Map{name, Choice{kept}}, "Which lines to keep of a header that is repeated.");
  fields.add("substitute", substitute_, Map{name, Object<routing::Replacement>{}},
             "Changes within the values of a header.");
}

config::Named<std::string> HeaderChanges::transfers() const {
  config::Named<std::string> all = rename_;
  all.insert(all.end(), copy_.begin(), copy_.end());
  return all;
}

void HeaderChanges::apply(http::Headers& headers) const {
  for (const auto& [from, to] : rename_) {
    const std::vector<std::string_view> values = values_of(headers, from);
    if (values.empty()) continue;
    http::remove_with_lookalikes(headers, from);
    http::remove_with_lookalikes(headers, to);
    for (const std::string_view value : values) headers.add_borrowed(to, value);
  }
  for (const auto& [from, to] : copy_) {
    for (const std::string_view value : values_of(headers, from)) headers.add_borrowed(to, value);
  }
  for (const auto& [name, keep] : dedupe_) {
    const std::vector<std::string_view> values = values_of(headers, name);
    if (values.size() < 2) continue;
    headers.set_borrowed(name, keep == Keep::last ? values.back() : values.front());
    for (auto value = values.begin() + 1; keep == Keep::unique && value != values.end(); ++value) {
      if (std::find(values.begin(), value, *value) == value) headers.add_borrowed(name, *value);
    }
  }
  for (const auto& [name, replacement] : substitute_) {
    const std::vector<std::string_view> values = values_of(headers, name);
    headers.remove(name);
    for (const std::string_view value : values) {
      if (const auto changed = replacement.apply(value)) headers.add(name, trim(*changed));
    }
  }
}

}  // namespace tidegate::filters
