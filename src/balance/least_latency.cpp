#include <algorithm>

#include "tidegate/balance/scheduled.hpp"

namespace tidegate::balance {

namespace {

class LeastLatency final : public Scheduled {
 public:
  using Scheduled::Scheduled;

 private:
  // Differences below these are noise, and leave the choice to the weights.
  static constexpr double floor_seconds = 0.001;
  static constexpr double tolerance = 1.25;

  Member* try_pick(const PickContext& context) const override {
    const auto cost = [&](const Weighted& entry, const Weighted& other) {
      const double queue = entry.member->in_flight.load(std::memory_order_relaxed) *
                           std::min(1.0, static_cast<double>(other.weight) / entry.weight);
      return (entry.member->latency.seconds(context.now) + floor_seconds) * (queue + 1);
    };
    return better_of_two(
        context, [&](const Weighted& a, const Weighted& b) { return cost(a, b) * tolerance < cost(b, a); });
  }
};

}  // namespace

std::unique_ptr<Balancer> make_least_latency(std::vector<Weighted> members,
                                             const HashOptions& /*hash_options*/) {
  return std::make_unique<LeastLatency>(std::move(members));
}

}  // namespace tidegate::balance
