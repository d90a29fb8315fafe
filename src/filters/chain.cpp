#include "tidegate/filters/chain.hpp"

#include <algorithm>

namespace tidegate::filters {

namespace {

bool share_an_id(const Entry& one, const Entry& other) {
  return std::ranges::find_first_of(one.ids, other.ids) != one.ids.end();
}

bool displaces(const Entry& one, const Entry& other) {
  return one.filter->is_single() && one.type == other.type;
}

/// The cache stores plain replies, from which each encoding is then made once.
void put_compress_before_cache(std::vector<const Entry*>& entries) {
  const auto cache = std::ranges::find(entries, "cache", &Entry::type);
  const auto compress = std::ranges::find(cache, entries.end(), "compress", &Entry::type);
  if (compress != entries.end()) std::rotate(cache, compress, compress + 1);
}

}  // namespace

Chain::Chain(const SharedFilters& shared, const std::vector<Entry>& own,
             std::span<const std::string> skipped) {
  const auto add = [&](const Entry& entry) {
    const bool is_second =
        std::erase_if(entries, [&](const Entry* other) { return displaces(entry, *other); }) > 0;
    if (is_second && !entry.filter->is_outermost()) repeated.push_back(&entry);
    entries.insert(entry.filter->is_outermost() ? entries.begin() : entries.end(), &entry);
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
  put_compress_before_cache(entries);
}

}  // namespace tidegate::filters
