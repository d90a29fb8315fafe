#include "tidegate/balance/balancer.hpp"

namespace tidegate::balance {

namespace {

class Maglev final : public Balancer {
 public:
  explicit Maglev(std::vector<Weighted> members) : Balancer(std::move(members)) {
    // A prime, with a hundred slots for each member.
    const std::uint64_t size = members_.size() <= 655 ? 65'537 : 1'048'583;
    struct Preference {
      std::uint64_t slot;
      std::uint64_t step;
    };
    std::vector<Preference> preferences;
    for (const Weighted& entry : members_)
      preferences.push_back(
          {hash64(entry.member->id, 1) % size, hash64(entry.member->id, 2) % (size - 1) + 1});
    const std::vector<std::uint32_t> turns = weighted_schedule(members_);
    constexpr std::uint32_t vacant = UINT32_MAX;
    table_.assign(size, vacant);
    for (std::size_t filled = 0; filled < size; ++filled) {
      const std::uint32_t owner = turns[filled % turns.size()];
      Preference& next = preferences[owner];
      while (table_[next.slot] != vacant) next.slot = (next.slot + next.step) % size;
      table_[next.slot] = owner;
    }
  }

 private:
  Member* try_pick(const PickContext& context) const override {
    std::uint64_t hash = context.hash;
    for (std::size_t tries = max_tries(); tries > 0; --tries, hash = mix(hash + 1)) {
      Member* member = members_[table_[scale_to(hash, table_.size())]].member;
      if (context.accepts(*member)) return member;
    }
    return nullptr;
  }

  std::vector<std::uint32_t> table_;
};

}  // namespace

std::unique_ptr<Balancer> make_maglev(std::vector<Weighted> members, const HashOptions& /*hash_options*/) {
  return std::make_unique<Maglev>(sorted_by_id(std::move(members)));
}

}  // namespace tidegate::balance
