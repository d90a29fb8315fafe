#include "tidegate/script/shared_store.hpp"

#include <utility>

#include "tidegate/base/hash.hpp"

namespace tidegate::script {

namespace {

std::optional<double> as_double(const SharedStore::Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<double>(*integer);
  const auto* number = std::get_if<double>(&value);
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::optional<SharedStore::Value> sum_of(const SharedStore::Value& one, const SharedStore::Value& other) {
  const auto* a = std::get_if<std::int64_t>(&one);
  const auto* b = std::get_if<std::int64_t>(&other);
  // It wraps around, as Lua's integers do.
  if (a != nullptr && b != nullptr)
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(*a) + static_cast<std::uint64_t>(*b));
  const std::optional<double> x = as_double(one);
  const std::optional<double> y = as_double(other);
  if (!x || !y) return std::nullopt;
  return *x + *y;
}

std::size_t text_size(const SharedStore::Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? text->size() : 0;
}

}  // namespace

std::size_t SharedStore::Entry::size() const {
  // The nodes of the list and of the map, and what the allocator adds.
  constexpr std::size_t overhead = 192;
  return overhead + key.size() + text_size(value);
}

SharedStore::Entry* SharedStore::Shard::find(std::string_view key, Time now) {
  const auto found = by_key.find(key);
  if (found == by_key.end()) return nullptr;
  if (found->second->expires <= now) {
    erase(key);
    return nullptr;
  }
  entries.splice(entries.begin(), entries, found->second);
  return &entries.front();
}

void SharedStore::Shard::insert(Entry entry, std::size_t capacity, Time now) {
  // Two for each that comes, so that expired entries dwindle without a sweep.
  for (int i = 0; i < 2 && !entries.empty() && entries.back().expires <= now; ++i) erase(entries.back().key);
  while (!entries.empty() && bytes + entry.size() > capacity) {
    if (entries.back().expires > now) ++evictions;
    erase(entries.back().key);
  }
  bytes += entry.size();
  entries.push_front(std::move(entry));
  by_key.emplace(entries.front().key, entries.begin());
}

void SharedStore::Shard::erase(std::string_view key) {
  const auto found = by_key.find(key);
  if (found == by_key.end()) return;
  const auto entry = found->second;
  bytes -= entry->size();
  by_key.erase(found);
  entries.erase(entry);
}

SharedStore::Shard& SharedStore::shard_of(std::string_view key) {
  return shards_[scale_to(hash64(key), shard_count)];
}

std::optional<SharedStore::Value> SharedStore::get(std::string_view key, Time now) {
  Shard& shard = shard_of(key);
  const std::lock_guard lock(shard.mutex);
  const Entry* entry = shard.find(key, now);
  return entry != nullptr ? std::optional(entry->value) : std::nullopt;
}

bool SharedStore::set(std::string_view key, Value value, Time expires, Time now) {
  Shard& shard = shard_of(key);
  const std::lock_guard lock(shard.mutex);
  shard.erase(key);
  if (key.size() + text_size(value) > max_entry_size()) return false;
  shard.insert({std::string(key), std::move(value), expires}, max_bytes_ / shard_count, now);
  return true;
}

void SharedStore::erase(std::string_view key) {
  Shard& shard = shard_of(key);
  const std::lock_guard lock(shard.mutex);
  shard.erase(key);
}

std::optional<SharedStore::Value> SharedStore::increment(std::string_view key, const Value& amount,
                                                         Time expires, Time now) {
  Shard& shard = shard_of(key);
  const std::lock_guard lock(shard.mutex);
  Entry* entry = shard.find(key, now);
  if (entry == nullptr) {
    shard.insert({std::string(key), amount, expires}, max_bytes_ / shard_count, now);
    return amount;
  }
  std::optional<Value> sum = sum_of(entry->value, amount);
  if (sum) entry->value = *sum;
  return sum;
}

SharedStore::Totals SharedStore::totals() const {
  Totals totals;
  for (const Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    totals.keys += shard.entries.size();
    totals.bytes += shard.bytes;
    totals.evictions += shard.evictions;
  }
  return totals;
}

}  // namespace tidegate::script
