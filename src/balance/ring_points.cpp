#include "ring_points.hpp"

#include <algorithm>

#include "tidegate/base/random.hpp"
#include "tidegate/base/yield.hpp"

namespace tidegate::balance {

void RingPoints::for_each_point(std::span<const Series> all, const auto& visit) const {
  for (const Series& series : all) {
    Random positions(series.seed);
    for (std::uint64_t i = 0; i < series.count; ++i) {
      const std::uint64_t position = positions.next() & position_mask;
      visit(scale_to(position, arcs_.size()), position | series.owner);
    }
  }
}

void RingPoints::change(std::span<const Series> leaving, std::span<const Series> joining,
                        const OwnerOrder& comes_first) {
  struct Change {
    std::uint32_t lost = 0;
    std::uint32_t gained = 0;
  };
  std::vector<Change> changes(arcs_.size());
  for_each_point(leaving, [&](std::size_t arc, std::uint64_t /*point*/) { ++changes[arc].lost; });
  for_each_point(joining, [&](std::size_t arc, std::uint64_t /*point*/) { ++changes[arc].gained; });
  std::vector<bool> is_leaving;
  for (const Series& series : leaving) {
    is_leaving.resize(std::max<std::size_t>(is_leaving.size(), series.owner + 1));
    is_leaving[series.owner] = true;
  }
  const auto leaves = [&](std::uint64_t point) {
    return owner_of(point) < is_leaving.size() && is_leaving[owner_of(point)];
  };

  PeriodicYield yield(256);
  for (std::size_t arc = 0; arc < arcs_.size(); ++arc) {
    const auto [lost, gained] = changes[arc];
    if (lost + gained == 0) continue;
    yield.step();
    const Arc old = std::move(arcs_[arc]);
    arcs_[arc] = {std::make_shared<std::uint64_t[]>(old.size - lost + gained), old.size - lost};
    std::remove_copy_if(old.points.get(), old.points.get() + old.size, arcs_[arc].points.get(), leaves);
  }
  for_each_point(joining,
                 [&](std::size_t arc, std::uint64_t point) { arcs_[arc][arcs_[arc].size++] = point; });

  const auto is_before = [&](std::uint64_t one, std::uint64_t other) {
    return ((one ^ other) & position_mask) != 0 ? one < other : comes_first(owner_of(one), owner_of(other));
  };
  for (std::size_t arc = 0; arc < arcs_.size(); ++arc) {
    if (changes[arc].gained == 0) continue;
    const std::span points(arcs_[arc].points.get(), arcs_[arc].size);
    const auto first_gained = points.end() - changes[arc].gained;
    std::sort(first_gained, points.end(), is_before);
    std::inplace_merge(points.begin(), first_gained, points.end(), is_before);
  }
}

}  // namespace tidegate::balance
