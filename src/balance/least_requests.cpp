#include "tidegate/balance/scheduled.hpp"

namespace tidegate::balance {

namespace {

class LeastRequests final : public Scheduled {
 public:
  using Scheduled::Scheduled;

 private:
  Member* try_pick(const PickContext& context) const override {
    const auto busy = [](const Weighted& entry) -> std::uint64_t {
      return entry.member->in_flight.load(std::memory_order_relaxed);
    };
    return better_of_two(context, [&](const Weighted& a, const Weighted& b) {
      return busy(a) * b.weight < busy(b) * a.weight;
    });
  }
};

}  // namespace

std::unique_ptr<Balancer> make_least_requests(std::vector<Weighted> members,
                                              const HashOptions& /*hash_options*/) {
  return std::make_unique<LeastRequests>(std::move(members));
}

}  // namespace tidegate::balance
