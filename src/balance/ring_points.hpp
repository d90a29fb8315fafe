#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tidegate/base/hash.hpp"

namespace tidegate::balance {

/// The sorted points of a hash ring, in arcs of equal width. A copy shares the arcs, and a change replaces
/// only those that it touches.
class RingPoints {
 public:
  /// A point is its position, with its owner's number in the low bits.
  static constexpr std::uint64_t position_mask = ~std::uint64_t{0xffffff};
  static std::uint32_t owner_of(std::uint64_t point) { return point & ~position_mask; }

  /// All of one owner's points.
  struct Series {
    std::uint32_t owner;
    std::uint64_t seed;
    std::uint64_t count;
  };
  /// Which of two owners comes first at one position.
  using OwnerOrder = std::function<bool(std::uint32_t, std::uint32_t)>;

  /// Empty, with arcs for about this many points.
  explicit RingPoints(std::uint64_t planned_size) : arcs_(planned_size / points_per_arc + 1) {}

  /// Whether its arcs are fit for this many.
  bool suits(std::uint64_t size) const {
    const std::uint64_t ideal = size / points_per_arc + 1;
    return ideal <= 4 * arcs_.size() && arcs_.size() <= 4 * ideal;
  }
  void change(std::span<const Series> leaving, std::span<const Series> joining,
              const OwnerOrder& comes_first);

  /// Offers `accepts` at most `tries` points, from the position onward. Gives the one that it took, or null.
  /// There must be a point.
  const std::uint64_t* find(std::uint64_t position, std::size_t tries, const auto& accepts) const {
    std::size_t arc = scale_to(position, arcs_.size());
    // Points lie evenly, so this is a few steps off. A binary search would miss the cache at each of its own.
    std::size_t at = scale_to(position * arcs_.size(), arcs_[arc].size);
    while (at > 0 && arcs_[arc][at - 1] >= position) --at;
    while (at < arcs_[arc].size && arcs_[arc][at] < position) ++at;
    for (; tries > 0; --tries, ++at) {
      for (; at == arcs_[arc].size; at = 0) arc = arc + 1 < arcs_.size() ? arc + 1 : 0;
      if (accepts(arcs_[arc][at])) return &arcs_[arc][at];
    }
    return nullptr;
  }

 private:
  /// Changing an owner of 1,000 points copies 2 MB.
  static constexpr std::uint64_t points_per_arc = 256;

  struct Arc {
    std::uint64_t& operator[](std::size_t position) const { return points.get()[position]; }

    std::shared_ptr<std::uint64_t[]> points;
    std::size_t size = 0;
  };

  void for_each_point(std::span<const Series> all, const auto& visit) const;

  std::vector<Arc> arcs_;
};

}  // namespace tidegate::balance
