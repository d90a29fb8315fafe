#include <bit>

#include "tidegate/balance/balancer.hpp"

namespace tidegate::balance {
namespace {

/// Numbers below a bound, each in as few bits as a power of two allows.
class PackedNumbers {
 public:
  PackedNumbers(std::size_t size, std::size_t bound)
      : bits_(std::bit_ceil<std::size_t>(std::bit_width(bound - 1))), words_(size * bits_ / 64 + 1) {}

  /// Once for each position.
  void set(std::size_t position, std::uint64_t number) {
    words_[position * bits_ / 64] |= number << (position * bits_ % 64);
  }
  std::size_t operator[](std::size_t position) const {
    return words_[position * bits_ / 64] >> (position * bits_ % 64) & ((std::uint64_t{1} << bits_) - 1);
  }

 private:
  std::size_t bits_;
  std::vector<std::uint64_t> words_;
};

/// The table's size never depends on the members, since another size would move every key.
class Maglev final : public Balancer {
 public:
  Maglev(std::vector<Weighted> members, std::uint32_t size)
      : Balancer(std::move(members)), size_(members_.size() > 1 ? size : 1), table_(size_, members_.size()) {
    if (members_.size() > 1) fill_table();
  }

 private:
  void fill_table() {
    struct Preference {
      std::uint32_t slot;
      std::uint32_t step;
    };
    std::vector<Preference> preferences;
    preferences.reserve(members_.size());
    const std::uint32_t size = size_;
    for (const Weighted& entry : members_)
      preferences.push_back({static_cast<std::uint32_t>(hash64(entry.member->id, 1) % size),
                             static_cast<std::uint32_t>(hash64(entry.member->id, 2) % (size - 1) + 1)});

    const std::vector<std::uint32_t> turns = weighted_schedule(members_);
    std::vector<std::uint8_t> is_taken(size);
    for (std::size_t filled = 0, turn = 0; filled < size;
         ++filled, turn = turn + 1 < turns.size() ? turn + 1 : 0) {
      auto [slot, step] = preferences[turns[turn]];
      // Without a division or a branch, since a table takes about twelve steps for each slot.
      while (is_taken[slot] != 0) slot = std::min(slot + step, slot + step - size);
      is_taken[slot] = 1;
      table_.set(slot, turns[turn]);
      preferences[turns[turn]].slot = std::min(slot + step, slot + step - size);
    }
  }

  Member* try_pick(const PickContext& context) const override {
    std::uint64_t hash = context.hash;
    for (std::size_t tries = max_tries(); tries > 0; --tries, hash = mix(hash + 1)) {
      Member* member = members_[table_[scale_to(hash, size_)]].member;
      if (context.accepts(*member)) return member;
    }
    return nullptr;
  }

  std::uint32_t size_;
  PackedNumbers table_;
};

}  // namespace

std::unique_ptr<Balancer> make_maglev(std::vector<Weighted> members, const HashOptions& hash_options) {
  return std::make_unique<Maglev>(sorted_by_id(std::move(members)), hash_options.table_size);
}

}  // namespace tidegate::balance
