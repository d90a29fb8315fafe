#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "ring_points.hpp"
#include "tidegate/balance/balancer.hpp"

namespace tidegate::balance {
namespace {

/// A key goes to the member whose point follows it most closely.
///
/// Where all points would not fit, a member's are halved some times, and the distance to each is halved as
/// often, which leaves its share as it was. A member keeps its halvings while it stays, so no key moves
/// between two that do.
class Ring final : public Balancer {
 public:
  Ring(std::vector<Weighted> members, const HashOptions& options, const Ring* previous)
      : Balancer(sorted_by_id(std::move(members))), options_(options) {
    if (previous != nullptr) {
      owners_ = previous->owners_;
      levels_ = previous->levels_;
    }
    Changes changes;
    const std::vector<Weighted> newcomers = drop_departed(changes);
    add(newcomers, changes);
    for (const auto& [halvings, change] : changes) apply(halvings, change);
  }

  std::unique_ptr<Balancer> with_members(const std::vector<Weighted>& members) const override {
    return std::make_unique<Ring>(members, options_, this);
  }

 private:
  /// A member that joins a full ring gets no more points than this.
  static constexpr std::uint64_t max_overflow_points = 128;

  struct Owner {
    /// The member is null while the number is free.
    Weighted weighted{};
    int halvings = 0;
  };
  /// The points of the owners that have these halvings.
  struct Level {
    int halvings;
    RingPoints points;
  };
  struct Change {
    std::vector<RingPoints::Series> leaving;
    std::vector<RingPoints::Series> joining;
  };
  /// By halvings.
  using Changes = std::map<int, Change>;

  std::uint64_t point_count(const Owner& owner) const {
    return std::max<std::uint64_t>(
        1, std::uint64_t{owner.weighted.weight} * options_.virtual_nodes >> owner.halvings);
  }

  RingPoints::Series series_of(std::uint32_t number) const {
    return {number, hash64(owners_[number].weighted.member->id), point_count(owners_[number])};
  }

  /// Returns the members that have no points yet. One whose weight changed leaves and joins.
  std::vector<Weighted> drop_departed(Changes& changes) {
    std::unordered_map<const Member*, std::uint32_t> unplaced(members_.size());
    for (const Weighted& entry : members_) unplaced.emplace(entry.member, entry.weight);
    for (std::uint32_t number = 0; number < owners_.size(); ++number) {
      Owner& owner = owners_[number];
      if (owner.weighted.member == nullptr) continue;
      const auto found = unplaced.find(owner.weighted.member);
      if (found != unplaced.end() && found->second == owner.weighted.weight) {
        unplaced.erase(found);
        continue;
      }
      changes[owner.halvings].leaving.push_back(series_of(number));
      owner = {};
    }
    std::vector<Weighted> newcomers = members_;
    std::erase_if(newcomers, [&](const Weighted& entry) { return !unplaced.contains(entry.member); });
    return newcomers;
  }

  void add(std::span<const Weighted> newcomers, Changes& changes) {
    std::uint64_t wanted = 0;
    for (const Weighted& entry : members_) wanted += std::uint64_t{entry.weight} * options_.virtual_nodes;
    // A ring that starts too large takes half of its room, and so has space to grow.
    int halvings = 0;
    while (wanted > max_ring_points && (wanted >> halvings) > max_ring_points / 2) ++halvings;

    std::uint64_t held = 0;
    for (const Owner& owner : owners_) held += owner.weighted.member != nullptr ? point_count(owner) : 0;
    std::uint32_t number = 0;
    for (const Weighted& entry : newcomers) {
      Owner owner{entry, halvings};
      const bool overflows = held + point_count(owner) > max_ring_points;
      while (overflows && point_count(owner) > max_overflow_points) ++owner.halvings;
      held += point_count(owner);
      while (number < owners_.size() && owners_[number].weighted.member != nullptr) ++number;
      (number < owners_.size() ? owners_[number] : owners_.emplace_back()) = owner;
      changes[owner.halvings].joining.push_back(series_of(number));
    }
  }

  void apply(int halvings, const Change& change) {
    const auto comes_first = [&](std::uint32_t one, std::uint32_t other) {
      return owners_[one].weighted.member->id < owners_[other].weighted.member->id;
    };
    std::vector<RingPoints::Series> all;
    std::uint64_t size = 0;
    for (std::uint32_t number = 0; number < owners_.size(); ++number) {
      if (owners_[number].weighted.member != nullptr && owners_[number].halvings == halvings)
        size += all.emplace_back(series_of(number)).count;
    }
    const auto level = std::ranges::find(levels_, halvings, &Level::halvings);
    if (level != levels_.end() && size > 0 && level->points.suits(size))
      return level->points.change(change.leaving, change.joining, comes_first);
    if (level != levels_.end()) levels_.erase(level);
    if (size > 0) levels_.emplace_back(Level{halvings, RingPoints(size)}).points.change({}, all, comes_first);
  }

  Member* try_pick(const PickContext& context) const override {
    const auto accepts = [&](std::uint64_t point) {
      const Weighted& owner = owners_[RingPoints::owner_of(point)].weighted;
      return context.accepts(*owner.member) && has_room(owner, context);
    };
    const std::uint64_t position = context.hash & RingPoints::position_mask;
    Member* nearest = nullptr;
    std::uint64_t least_distance = UINT64_MAX;
    for (const Level& level : levels_) {
      const std::uint64_t* point = level.points.find(position, max_tries(), accepts);
      if (point == nullptr) continue;
      const std::uint64_t distance = ((*point & RingPoints::position_mask) - position) >> level.halvings;
      if (distance >= least_distance) continue;
      least_distance = distance;
      nearest = owners_[RingPoints::owner_of(*point)].weighted.member;
    }
    return nearest;
  }

  bool has_room(const Weighted& owner, const PickContext& context) const {
    return !options_.max_load || owner.member->in_flight.load(std::memory_order_relaxed) <
                                     std::ceil(*options_.max_load * context.load_per_weight * owner.weight);
  }

  HashOptions options_;
  /// By number.
  std::vector<Owner> owners_;
  std::vector<Level> levels_;
};

}  // namespace

std::unique_ptr<Balancer> make_ring(std::vector<Weighted> members, const HashOptions& hash_options) {
  return std::make_unique<Ring>(std::move(members), hash_options, nullptr);
}

}  // namespace tidegate::balance
