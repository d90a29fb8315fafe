#include "tidegate/balance/scheduled.hpp"

namespace tidegate::balance {

namespace {

class AtRandom final : public Scheduled {
 public:
  using Scheduled::Scheduled;

 private:
  Member* try_pick(const PickContext& context) const override { return member_of(draw_at_random(context)); }
};

}  // namespace

std::unique_ptr<Balancer> make_random(std::vector<Weighted> members, const HashOptions& /*hash_options*/) {
  return std::make_unique<AtRandom>(std::move(members));
}

}  // namespace tidegate::balance
