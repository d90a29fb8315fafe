#pragma once

#include <array>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "tidegate/base/hash.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/base/read_mostly_lock.hpp"
#include "tidegate/cache/entry.hpp"
#include "tidegate/cache/key.hpp"

namespace tidegate::cache {

struct Lookup {
  /// The newest reply that matches, fresh or not.
  EntryPtr entry;
  /// Without one: a reply in the same partition, whose selector the wanted one is likely to have.
  EntryPtr sibling;
  /// Without one: set if the partition's last reply was not stored.
  EntryPtr marker;
};

/// Finds entries by URL, and then by key. Any thread may call `find`, and one at a time the rest.
class Index {
 public:
  /// Many, so that neither a rehash nor a step of a purge takes long.
  static constexpr std::size_t table_count = 256;

  Lookup find(const Key& key, const http::Headers& request) const;

  /// Gives the entry that it replaces, or null.
  std::shared_ptr<Entry> put(std::shared_ptr<Entry> entry);
  /// Gives what was there, or null.
  std::shared_ptr<Entry> take(std::string_view url, std::string_view key);
  Entry* at(std::string_view url, std::string_view key) const;
  /// Those of the URL whose keys start so.
  std::vector<Entry*> entries_of(std::string_view url, std::string_view key_prefix) const;
  std::vector<Entry*> entries_in(std::size_t table) const;

 private:
  struct Resource {
    /// Those that its replies have had, newest first.
    StoredVector<Selector> selectors;
    std::map<std::string_view, std::shared_ptr<Entry>, std::less<>,
             HeapAllocator<std::pair<const std::string_view, std::shared_ptr<Entry>>>>
        entries;
  };

  /// Seeded, since clients choose the URLs.
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view url) const { return hash64(url, seed); }

    static inline const std::uint64_t seed = random_seed();
  };

  using Table = std::unordered_map<StoredText, Resource, Hash, std::equal_to<>,
                                   HeapAllocator<std::pair<const StoredText, Resource>>>;

  static std::size_t table_of(std::string_view url) { return scale_to(Hash()(url), table_count); }
  const Resource* resource_of(std::string_view url) const;
  ReadMostlyLock& lock_of(std::size_t table) const { return locks_[table % locks_.size()]; }

  std::array<Table, table_count> tables_;
  mutable std::array<ReadMostlyLock, 32> locks_;
};

}  // namespace tidegate::cache
