#pragma once

#include "tidegate/balance/balancer.hpp"

namespace tidegate::balance {

/// A balancer that draws from the weighted schedule.
class Scheduled : public Balancer {
 public:
  using Balancer::Balancer;

 protected:
  /// The first member that the context accepts, of those at the turns that `next_turn` gives.
  const Weighted* draw(const PickContext& context, const auto& next_turn,
                       const Weighted* other_than = nullptr) const {
    for (std::size_t tries = max_tries(); tries > 0; --tries) {
      const Weighted& drawn = members_[schedule_[next_turn()]];
      if (&drawn != other_than && context.accepts(*drawn.member)) return &drawn;
    }
    return nullptr;
  }

  const Weighted* draw_at_random(const PickContext& context, const Weighted* other_than = nullptr) const {
    return draw(
        context, [&] { return context.random.below(schedule_.size()); }, other_than);
  }

  /// The first of two random members, unless `beats(second, first)`.
  Member* better_of_two(const PickContext& context, const auto& beats) const {
    const Weighted* first = draw_at_random(context);
    const Weighted* second =
        first != nullptr && members_.size() > 1 ? draw_at_random(context, first) : nullptr;
    if (second == nullptr || !beats(*second, *first)) return member_of(first);
    // A warming member is the idlest by design, so it gets only the share that the first draw gives it.
    const bool warming =
        context.slow_start > 0s && second->member->is_warming(context.now, context.slow_start);
    return member_of(warming ? first : second);
  }

  static Member* member_of(const Weighted* drawn) { return drawn != nullptr ? drawn->member : nullptr; }

  const std::vector<std::uint32_t> schedule_ = weighted_schedule(members_);
};

}  // namespace tidegate::balance
