#include <algorithm>
#include <bit>
#include <cmath>

#include "tidegate/balance/balancer.hpp"

namespace tidegate::balance {

namespace {

class Ring final : public Balancer {
 public:
  /// 32 MiB. Past it, every member's points are scaled down alike.
  static constexpr std::uint64_t max_points = 1 << 22;

  Ring(std::vector<Weighted> members, const HashOptions& hash_options)
      : Balancer(std::move(members)), max_load_(hash_options.max_load) {
    std::uint64_t total_weight = 0;
    for (const Weighted& entry : members_) total_weight += entry.weight;
    // Halving keeps the scale the same over most changes of membership, so that few keys move.
    int halvings = 0;
    while ((total_weight * hash_options.virtual_nodes >> halvings) > max_points) ++halvings;
    for (std::uint32_t owner = 0; owner < members_.size(); ++owner) {
      Random positions(hash64(members_[owner].member->id));
      const std::uint64_t count = std::max<std::uint64_t>(
          1, std::uint64_t{members_[owner].weight} * hash_options.virtual_nodes >> halvings);
      for (std::uint64_t i = 0; i < count; ++i) points_.push_back((positions.next() & position_mask) | owner);
    }
    std::ranges::sort(points_);
    points_.shrink_to_fit();
    first_in_arc_.resize(points_.size() / 4 + 1);
    std::uint32_t point = 0;
    for (std::size_t arc = 0; arc < first_in_arc_.size(); ++arc) {
      while (point < points_.size() && scale_to(points_[point], first_in_arc_.size()) < arc) ++point;
      first_in_arc_[arc] = point;
    }
  }

 private:
  // A point is its position, with its owner's index in the low bits.
  static constexpr std::uint64_t position_mask = ~std::uint64_t{0xffffff};

  Member* try_pick(const PickContext& context) const override {
    const std::uint64_t position = context.hash & position_mask;
    std::size_t point = first_in_arc_[scale_to(position, first_in_arc_.size())];
    while (point < points_.size() && points_[point] < position) ++point;
    for (std::size_t tries = max_tries(); tries > 0; --tries, ++point) {
      if (point == points_.size()) point = 0;
      const Weighted& owner = members_[points_[point] & ~position_mask];
      if (context.accepts(*owner.member) && has_room(owner, context)) return owner.member;
    }
    return nullptr;
  }

  bool has_room(const Weighted& owner, const PickContext& context) const {
    return !max_load_ || owner.member->in_flight.load(std::memory_order_relaxed) <
                             std::ceil(*max_load_ * context.load_per_weight * owner.weight);
  }

  std::optional<double> max_load_;
  std::vector<std::uint64_t> points_;
  /// Replaces a binary search, which would miss the cache at each step.
  std::vector<std::uint32_t> first_in_arc_;
};

}  // namespace

std::unique_ptr<Balancer> make_ring(std::vector<Weighted> members, const HashOptions& hash_options) {
  return std::make_unique<Ring>(sorted_by_id(std::move(members)), hash_options);
}

}  // namespace tidegate::balance
