#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>

#include "tidegate/base/sharded.hpp"
#include "tidegate/base/time.hpp"

namespace tidegate::script {

/// The values of `tidegate.shared`, for all workers. When it is full, those that were used longest ago go.
class SharedStore {
 public:
  using Value = std::variant<bool, std::int64_t, double, std::string>;

  struct Totals {
    std::size_t keys = 0;
    std::size_t bytes = 0;
    /// Of values that had not expired.
    std::uint64_t evictions = 0;
  };

  explicit SharedStore(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  /// A smaller size takes effect as values are written.
  void resize(std::size_t max_bytes) { max_bytes_ = max_bytes; }
  std::size_t max_bytes() const { return max_bytes_; }
  /// For a key and its value together.
  std::size_t max_entry_size() const { return max_bytes_ / (2 * shard_count); }

  std::optional<Value> get(std::string_view key, Time now);
  /// Returns false if the entry is too large, and the key then has no value.
  bool set(std::string_view key, Value value, Time expires, Time now);
  void erase(std::string_view key);
  /// Adds to a number, and gives the sum. A key without a value starts at 0, and ends at `expires`. Gives
  /// nothing if the value is not a number.
  std::optional<Value> increment(std::string_view key, const Value& amount, Time expires, Time now);
  Totals totals() const;

 private:
  static constexpr std::size_t shard_count = 8;

  struct Entry {
    std::size_t size() const;

    std::string key;
    Value value;
    Time expires;
  };

  struct alignas(cache_line) Shard {
    /// Null if there is none. It counts as a use.
    Entry* find(std::string_view key, Time now);
    void insert(Entry entry, std::size_t capacity, Time now);
    void erase(std::string_view key);

    mutable std::mutex mutex;
    /// The last used first.
    std::list<Entry> entries;
    std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key;
    std::size_t bytes = 0;
    std::uint64_t evictions = 0;
  };

  Shard& shard_of(std::string_view key);

  std::atomic<std::size_t> max_bytes_;
  std::array<Shard, shard_count> shards_;
};

}  // namespace tidegate::script
