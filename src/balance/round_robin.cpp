#include "tidegate/balance/scheduled.hpp"
#include "tidegate/base/sharded.hpp"

namespace tidegate::balance {

namespace {

class RoundRobin final : public Scheduled {
 public:
  using Scheduled::Scheduled;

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
