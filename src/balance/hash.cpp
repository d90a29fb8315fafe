#include <utility>

#include "tidegate/balance/scheduled.hpp"

namespace tidegate::balance {

namespace {

class Modulo final : public Scheduled {
 public:
  using Scheduled::Scheduled;

 private:
  Member* try_pick(const PickContext& context) const override {
    std::uint64_t hash = context.hash;
    return member_of(draw(context, [&] { return std::exchange(hash, mix(hash + 1)) % schedule_.size(); }));
  }
};

}  // namespace

std::unique_ptr<Balancer> make_hash(std::vector<Weighted> members, const HashOptions& /*hash_options*/) {
  return std::make_unique<Modulo>(sorted_by_id(std::move(members)));
}

}  // namespace tidegate::balance
