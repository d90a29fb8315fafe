#include "tidegate/balance/scheduled.hpp"
#include "tidegate/base/sharded.hpp"

namespace tidegate::balance {

namespace {

class RoundRobin final : public Scheduled {
 public:
  using Scheduled::Scheduled;

  // If each change began the rotation anew, the members at its end might never have a turn.
  std::unique_ptr<Balancer> with_members(const std::vector<Weighted>& members) const override {
    auto next = std::make_unique<RoundRobin>(members);
    next->turn_ = turn_.load(std::memory_order_relaxed) % schedule_.size();
    return next;
  }

 private:
  Member* try_pick(const PickContext& context) const override {
    if (members_.size() == 1) return nullptr;
    // A retry takes no turn, or it would shift the rotation onto the endpoint that failed.
    if (!context.avoid.empty()) return member_of(draw_at_random(context));
    return member_of(
        draw(context, [&] { return turn_.fetch_add(1, std::memory_order_relaxed) % schedule_.size(); }));
  }

  alignas(cache_line) mutable std::atomic<std::uint64_t> turn_ = 0;
};

}  // namespace

std::unique_ptr<Balancer> make_round_robin(std::vector<Weighted> members,
                                           const HashOptions& /*hash_options*/) {
  return std::make_unique<RoundRobin>(std::move(members));
}

}  // namespace tidegate::balance
