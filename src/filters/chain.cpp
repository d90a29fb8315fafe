#include "tidegate/filters/chain.hpp"

#include <algorithm>

namespace tidegate::filters {

namespace {

bool share_an_id(const Entry& one, const Entry& other) {
  return std::ranges::find_first_of(one.ids, other.ids) != one.ids.end();
}

/// A route has one outermost filter of a type.
bool displaces(const Entry& one, const Entry& other) {
  return one.filter->is_outermost() && one.type == other.type;
}

}  // namespace

Chain::Chain(const SharedFilters& shared, const std::vector<Entry>& own,
             std::span<const std::string> skipped) {
  const auto add = [&](const Entry& entry) {
    if (!entry.filter->is_outermost()) return entries.push_back(&entry);
    std::erase_if(entries, [&](const Entry* other) { return displaces(entry, *other); });
    entries.insert(entries.begin(), &entry);
  };
  std::vector<bool> is_placed(own.size());
  const auto add_own_if = [&](const auto& belongs_here) {
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (is_placed[i] || !belongs_here(own[i])) continue;
      is_placed[i] = true;
      add(own[i]);
    }
  };
  const auto add_shared = [&](const Entry& entry) {
    const auto has_its_id = [&](const Entry& other) { return share_an_id(entry, other); };
    add_own_if(has_its_id);
    const bool is_left_out =
        std::ranges::any_of(
            own, [&](const Entry& other) { return has_its_id(other) || displaces(other, entry); }) ||
        std::ranges::any_of(skipped, [&](const std::string& name) { return entry.goes_by(name); });
    is_left_out ? left_out.push_back(&entry) : add(entry);
  };

  std::ranges::for_each(shared.before, add_shared);
  add_own_if([&](const Entry& entry) {
    return std::ranges::none_of(shared.after, [&](const Entry& other) { return share_an_id(entry, other); });
  });
  std::ranges::for_each(shared.after, add_shared);
}

}  // namespace tidegate::filters
