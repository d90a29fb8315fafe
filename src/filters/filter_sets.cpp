#include "tidegate/filters/filter_sets.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::filters {

FilterSets::FilterSets(const config::Named<std::vector<Entry>>& sets, config::Reader& reader)
    : reader_(reader) {
  for (const auto& [name, entries] : sets) sets_.emplace(name, Set{&entries});
  std::vector<std::string_view> path;
  for (const auto& named : sets) measure(named.first, path);
}

FilterSets::Set::Extent FilterSets::measure(const std::string& name, std::vector<std::string_view>& path) {
  Set& set = sets_.at(name);
  if (set.extent) return *set.extent;
  path.push_back(name);
  Set::Extent extent;
  for (const Entry& entry : *set.entries) {
    if (const auto start = std::ranges::find(path, entry.used_set); start != path.end()) {
      reader_.error(entry.place, fmt::format("filter sets form a cycle: {} -> {}",
                                             fmt::join(start, path.end(), " -> "), entry.used_set));
      continue;
    }
    const Set::Extent inner = entry.filter              ? Set::Extent{}
                              : path.size() > max_depth ? Set::Extent{0, max_depth}
                                                        : measure(entry.used_set, path);
    extent = {extent.size + inner.size + 1, std::max(extent.depth, inner.depth + 1)};
    if (extent.size <= max_size && extent.depth <= max_depth) continue;
    reader_.error(entry.place,
                  fmt::format("with this, the set has more than {} entries, or uses sets more than {} deep",
                              max_size, max_depth));
    // Those that use it are not at fault.
    extent = {};
    break;
  }
  path.pop_back();
  return set.extent.emplace(extent);
}

std::vector<Entry> FilterSets::splice(const std::vector<Entry>& list, TextMap<config::Position>& ids) const {
  std::vector<Entry> spliced;
  bool uses_set = false;
  for (const Entry& entry : list) {
    uses_set |= !entry.filter;
    const std::size_t added = entry.filter ? 1 : sets_.at(entry.used_set).extent.value().size;
    if (uses_set && spliced.size() + added > max_size) {
      reader_.error(entry.place,
                    fmt::format("with this, the list and its sets have more than {} entries", max_size));
      break;
    }
    append(entry, {}, entry.place.at, ids, spliced);
  }
  return spliced;
}

void FilterSets::append(const Entry& entry, const Entry& use, config::Position listed_at,
                        TextMap<config::Position>& ids, std::vector<Entry>& spliced) const {
  for (const std::string& id : entry.ids) {
    if (const auto [first, is_new] = ids.try_emplace(id, entry.place.at); !is_new)
      reader_.error({listed_at, ""}, fmt::format("the filter id \"{}\" is already used {}", id,
                                                 reader_.locate(first->second, listed_at)));
  }
  Entry copy = entry;
  if (entry.filter && entry.node)
    reader_.read_again(entry.node_place, [&] { Entry::Format{}.read(*entry.node, reader_, copy); });
  copy.ids.insert(copy.ids.begin(), use.ids.begin(), use.ids.end());
  copy.sets = use.sets;
  if (entry.filter) return spliced.push_back(std::move(copy));
  copy.sets.push_back(entry.used_set);
  for (const Entry& inner : *sets_.at(entry.used_set).entries) append(inner, copy, listed_at, ids, spliced);
}

}  // namespace tidegate::filters
