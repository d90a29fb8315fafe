#include "tidegate/routing/replacement.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::routing {

void Replacement::describe(config::Fields& fields) {
  fields.require("pattern", pattern, Pattern::Format{}, "An RE2 expression, which may match anywhere.");
  fields.require("with", with, config::Text{true},
                 "Takes the place of each match. {1} and {name} stand for groups.");
  if (!fields.checking()) return;
  if (std::ranges::any_of(with, is_control)) fields.error("with", "cannot hold control characters");
  expand_names(with, [&](std::string_view name) {
    if (pattern.group_index(name) == 0)
      fields.error("with", fmt::format("the pattern has no group {{{}}}", name));
    return "";
  });
}

std::optional<std::string> Replacement::apply(std::string_view text) const {
  std::string out;
  std::size_t copied = 0;
  for (std::size_t from = 0, count = 0; from <= text.size(); ++count) {
    const std::vector<std::string_view> groups = pattern.search(text, from);
    if (groups.empty()) break;
    if (count == max_matches) return std::nullopt;
    const auto start = static_cast<std::size_t>(groups.front().data() - text.data());
    out += text.substr(copied, start - copied);
    out += expand_names(with, [&](std::string_view name) { return groups[pattern.group_index(name)]; });
    copied = start + groups.front().size();
    from = groups.front().empty() ? copied + 1 : copied;
  }
  return out.append(text.substr(copied));
}

}  // namespace tidegate::routing
