#include "tidegate/cache/index.hpp"

#include <algorithm>
#include <mutex>
#include <shared_mutex>

namespace tidegate::cache {

const Index::Resource* Index::resource_of(std::string_view url) const {
  const auto& table = tables_[table_of(url)];
  const auto found = table.find(url);
  return found != table.end() ? &found->second : nullptr;
}

Lookup Index::find(const Key& key, const http::Headers& request) const {
  thread_local std::string wanted;
  Lookup lookup;
  const std::shared_lock lock(lock_of(table_of(key.url)));
  const Resource* resource = resource_of(key.url);
  if (resource == nullptr) return lookup;
  for (const Selector& selector : resource->selectors) {
    if (!selector.admits(key.caller)) continue;
    selector.append_variant(wanted.assign(key.partition), request, key.caller);
    const auto found = resource->entries.find(std::string_view(wanted));
    if (found != resource->entries.end() && (!lookup.entry || found->second->made > lookup.entry->made))
      lookup.entry = found->second;
  }
  if (lookup.entry) return lookup;
  // A marker sorts before the replies of its partition.
  const auto first = resource->entries.lower_bound(key.partition);
  if (first == resource->entries.end() || !first->first.starts_with(key.partition)) return lookup;
  (first->second->is_marker() ? lookup.marker : lookup.sibling) = first->second;
  return lookup;
}

std::shared_ptr<Entry> Index::put(std::shared_ptr<Entry> entry) {
  constexpr std::size_t max_selectors = 8;
  const std::size_t table = table_of(entry->url);
  const std::lock_guard lock(lock_of(table));
  Resource& resource = tables_[table][entry->url];
  if (!entry->is_marker()) {
    std::erase(resource.selectors, entry->selector);
    if (resource.selectors.size() == max_selectors) resource.selectors.pop_back();
    resource.selectors.insert(resource.selectors.begin(), entry->selector);
  }
  const auto old = resource.entries.extract(entry->key);
  const std::string_view key = entry->key;
  resource.entries.emplace(key, std::move(entry));
  return old ? std::move(old.mapped()) : nullptr;
}

std::shared_ptr<Entry> Index::take(std::string_view url, std::string_view key) {
  if (at(url, key) == nullptr) return nullptr;
  const std::size_t table = table_of(url);
  const auto resource = tables_[table].find(url);
  const std::lock_guard lock(lock_of(table));
  std::shared_ptr<Entry> entry = std::move(resource->second.entries.extract(key).mapped());
  if (resource->second.entries.empty()) tables_[table].erase(resource);
  return entry;
}

Entry* Index::at(std::string_view url, std::string_view key) const {
  const Resource* resource = resource_of(url);
  if (resource == nullptr) return nullptr;
  const auto found = resource->entries.find(key);
  return found != resource->entries.end() ? found->second.get() : nullptr;
}

std::vector<Entry*> Index::entries_of(std::string_view url, std::string_view key_prefix) const {
  std::vector<Entry*> entries;
  const Resource* resource = resource_of(url);
  if (resource == nullptr) return entries;
  for (auto each = resource->entries.lower_bound(key_prefix);
       each != resource->entries.end() && each->first.starts_with(key_prefix); ++each)
    entries.push_back(each->second.get());
  return entries;
}

std::vector<Entry*> Index::entries_in(std::size_t table) const {
  std::vector<Entry*> entries;
  for (const auto& [url, resource] : tables_[table]) {
    for (const auto& [key, entry] : resource.entries) entries.push_back(entry.get());
  }
  return entries;
}

}  // namespace tidegate::cache
