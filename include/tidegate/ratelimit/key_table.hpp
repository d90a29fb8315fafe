#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "tidegate/base/hash.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/base/sharded.hpp"
#include "tidegate/base/spin_lock.hpp"
#include "tidegate/ratelimit/rule.hpp"

namespace tidegate::ratelimit {

/// The state of each key of one limit, for all threads. A key costs the same whatever its length.
/// State has `advance(rule, now)`, `level(rule, now)` and `has_history(rule)`, and is idle with neither.
template <class State>
class KeyTable {
 public:
  // Enough that two workers seldom contend, and that a rebuild among a million keys takes under a
  // millisecond.
  static constexpr std::size_t shard_count = 64;

  struct Slot {
    /// 0 while the slot is free.
    std::uint64_t id = 0;
    std::uint32_t limit = 0;
    std::uint32_t burst : 31 = 0;
    bool refused : 1 = false;
    State state{};
  };

  /// Each key has a limit and a burst of its own, and the rest from this rule.
  explicit KeyTable(const Rule& rule) : rule_(rule) {}

  std::size_t size() const { return size_.load(std::memory_order_relaxed); }
  /// Keys that were dropped before they were idle.
  std::uint64_t evictions() const { return evictions_; }

  /// Gives what `decide(state)` does, under the key's lock. A new key may push another out.
  template <class Decide>
  Decision decide(Hash128 key, const Rule& rule, std::size_t max_keys, Micros now, const Decide& decide) {
    const std::uint64_t id = id_of(key);
    Shard& shard = shard_of(id);
    for (bool first = true;; first = false, evict(now)) {
      const std::lock_guard lock(shard.lock);
      Slot* slot = shard.find(id);
      if (slot == nullptr) {
        // After max_keys is lowered, each new key pushes out two, and no request waits for them all to go.
        if (first && size() > max_keys) max_keys = size() - 1;
        if (!reserve(max_keys)) continue;
        if (shard.is_crowded()) rebuild(shard, now, 1);
        slot = &shard.insert(Slot{id});
      }
      const Decision decision = decide(slot->state);
      slot->limit = static_cast<std::uint32_t>(std::min<std::int64_t>(rule.limit, UINT32_MAX));
      slot->burst = static_cast<std::uint32_t>(rule.burst);
      slot->refused = !decision.allowed;
      return decision;
    }
  }

  /// Runs `use(state, rule)` under the key's lock, if the key is there.
  template <class Use>
  void visit(Hash128 key, const Use& use) {
    const std::uint64_t id = id_of(key);
    Shard& shard = shard_of(id);
    const std::lock_guard lock(shard.lock);
    if (Slot* slot = shard.find(id)) use(slot->state, rule_of(*slot));
  }

  /// Frees the idle keys of a sixteenth of the table.
  void sweep(Micros now) {
    sweep(now, [](State&) {});
  }

  /// Also runs `use(state)` for those that stay, under their lock.
  template <class Use>
  void sweep(Micros now, const Use& use) {
    for (std::size_t i = 0; i < shard_count / 16 && size() > 0; ++i) {
      Shard& shard = shards_[swept_++ % shard_count];
      const std::lock_guard lock(shard.lock);
      rebuild(shard, now, 0);
      for (Slot& slot : shard.slots) {
        if (slot.id != 0) use(slot.state);
      }
    }
  }

  // An upgrade hands over the slots as they are, so the secret and `id_of` are part of its format.

  std::uint64_t secret() const { return secret_; }
  /// For a table that is empty, and not yet in use.
  void set_secret(std::uint64_t secret) { secret_ = secret; }
  std::size_t shard_index(Hash128 key) const { return shard_index(id_of(key)); }

  /// Runs `use(slots)`, free ones among them, under the shard's lock.
  template <class Use>
  void visit_shard(std::size_t index, const Use& use) {
    const std::lock_guard lock(shards_[index].lock);
    use(std::span<const Slot>(shards_[index].slots));
  }

  /// Adds a slot of a table with the same secret, unless its key is here or there is no room.
  void restore(Slot slot, std::size_t max_keys, Micros now) {
    Shard& shard = shard_of(slot.id);
    const std::lock_guard lock(shard.lock);
    if (slot.id == 0 || shard.find(slot.id) != nullptr || !reserve(max_keys)) return;
    if (shard.is_crowded()) rebuild(shard, now, 1);
    shard.insert(std::move(slot));
  }

  /// Makes room for that many more keys in a shard. Keys that come in the order of their places would
  /// otherwise pile up at the start of a small one.
  void expect(std::size_t index, std::size_t count, Micros now) {
    const std::lock_guard lock(shards_[index].lock);
    rebuild(shards_[index], now, count);
  }

 private:
  static constexpr std::size_t eviction_sample = 24;

  /// Open addressing with linear probing.
  struct alignas(cache_line) Shard {
    std::size_t next(std::size_t index) const { return index + 1 == slots.size() ? 0 : index + 1; }
    std::size_t home(std::uint64_t id) const { return scale_to(id, slots.size()); }
    bool is_crowded() const { return count * 4 >= slots.size() * 3; }

    Slot* find(std::uint64_t id) {
      if (count == 0) return nullptr;
      std::size_t index = home(id);
      while (slots[index].id != id && slots[index].id != 0) index = next(index);
      return slots[index].id == id ? &slots[index] : nullptr;
    }

    Slot& insert(Slot slot) {
      std::size_t index = home(slot.id);
      while (slots[index].id != 0) index = next(index);
      ++count;
      return slots[index] = std::move(slot);
    }

    void erase(Slot& slot) {
      auto gap = static_cast<std::size_t>(&slot - slots.data());
      const auto distance = [&](std::size_t from, std::size_t to) {
        return to >= from ? to - from : to + slots.size() - from;
      };
      for (std::size_t index = next(gap); slots[index].id != 0; index = next(index)) {
        if (distance(home(slots[index].id), index) < distance(gap, index)) continue;
        slots[gap] = std::move(slots[index]);
        gap = index;
      }
      slots[gap] = {};
      --count;
    }

    SpinLock lock;
    std::size_t count = 0;
    std::vector<Slot> slots;
  };

  /// The key's lowest bit is kept.
  std::uint64_t id_of(Hash128 key) const { return (mix_with_secret(key, secret_) << 2) | 2 | (key.low & 1); }
  static std::size_t shard_index(std::uint64_t id) { return (id >> 2) % shard_count; }
  Shard& shard_of(std::uint64_t id) { return shards_[shard_index(id)]; }
  Rule rule_of(const Slot& slot) const {
    return {rule_.algorithm, rule_.per, slot.limit == UINT32_MAX ? unlimited : slot.limit, slot.burst,
            rule_.calendar};
  }

  bool reserve(std::size_t max_keys) {
    std::size_t count = size();
    while (count < max_keys) {
      if (size_.compare_exchange_weak(count, count + 1)) return true;
    }
    return false;
  }

  /// How much it matters to remember the key: 0 if it is idle, and most if it is being refused.
  double retention_score(Slot& slot, Micros now) const {
    const Rule rule = rule_of(slot);
    slot.state.advance(rule, now);
    const double level =
        std::max(static_cast<double>(slot.state.level(rule, now)), slot.state.has_history(rule) ? 0.5 : 0);
    const double taken = level / static_cast<double>(std::clamp<std::int64_t>(rule.capacity(), 1, max_limit));
    return slot.refused ? taken * 2 : taken;
  }

  /// Drops the idle keys, and leaves the shard half full after `coming` more.
  void rebuild(Shard& shard, Micros now, std::size_t coming) {
    std::size_t live = 0;
    for (Slot& slot : shard.slots) {
      if (slot.id != 0 && retention_score(slot, now) == 0) slot.id = 0;
      live += slot.id != 0 ? 1 : 0;
    }
    if (live == shard.count && coming == 0) return;
    size_ -= std::exchange(shard.count, 0) - live;
    std::vector<Slot> old(live + coming == 0 ? 0 : std::max<std::size_t>((live + coming) * 2, 4));
    shard.slots.swap(old);
    for (Slot& slot : old) {
      if (slot.id != 0) shard.insert(std::move(slot));
    }
  }

  /// Drops the key that is worth least of a sample.
  void evict(Micros now) {
    std::uint64_t victim = 0;
    double least = 0;
    std::size_t seen = 0;
    const std::uint64_t start = thread_random().next();
    for (std::size_t i = 0; i < shard_count && seen < eviction_sample; ++i) {
      Shard& shard = shards_[(start + i) % shard_count];
      const std::lock_guard lock(shard.lock);
      for (std::size_t index = shard.home(start), left = shard.count; left > 0 && seen < eviction_sample;
           index = shard.next(index)) {
        Slot& slot = shard.slots[index];
        if (slot.id == 0) continue;
        --left;
        const double value = retention_score(slot, now);
        if (seen++ > 0 && value >= least) continue;
        least = value;
        victim = slot.id;
      }
    }
    Shard& shard = shard_of(victim);
    const std::lock_guard lock(shard.lock);
    Slot* slot = victim != 0 ? shard.find(victim) : nullptr;
    if (slot == nullptr) return;
    shard.erase(*slot);
    --size_;
    if (least > 0) ++evictions_;
  }

  std::array<Shard, shard_count> shards_;
  const Rule rule_;
  std::uint64_t secret_ = thread_random().next();
  alignas(cache_line) std::atomic<std::size_t> size_ = 0;
  std::atomic<std::uint64_t> evictions_ = 0;
  std::size_t swept_ = 0;
};

}  // namespace tidegate::ratelimit
