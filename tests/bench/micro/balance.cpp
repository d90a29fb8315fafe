#include <deque>

#include <benchmark/benchmark.h>

#include "allocations.hpp"
#include "tidegate/balance/balancer.hpp"

namespace tidegate::test {

namespace {

/// Unequal weights, and a million keys in turn.
void pick(benchmark::State& state) {
  const balance::Kind& kind = balance::kinds()[static_cast<std::size_t>(state.range(0))];
  std::deque<balance::Member> members(static_cast<std::size_t>(state.range(1)));
  std::vector<balance::Weighted> weighted;
  for (balance::Member& member : members) {
    member.id = "10.0.0.1:" + std::to_string(weighted.size());
    member.latency.observe(1ms, Clock::now());
    weighted.push_back({&member, static_cast<std::uint32_t>(1 + weighted.size() % 5)});
  }
  const auto balancer = kind.make(weighted, {});
  Random random(1);
  balance::PickContext context{.random = random, .now = Clock::now()};
  std::uint64_t key = 0;
  const std::uint64_t before = allocations();
  for ([[maybe_unused]] auto turn : state) {
    context.hash = mix(++key % 1'000'000);
    benchmark::DoNotOptimize(balancer->pick(context));
  }
  const std::uint64_t made = allocations() - before;
  state.counters["allocations"] = static_cast<double>(made);
  state.SetLabel(std::string(kind.name));
}
BENCHMARK(pick)->ArgsProduct(
    {benchmark::CreateDenseRange(0, static_cast<int>(balance::kinds().size()) - 1, 1), {10, 1000}});

}  // namespace

}  // namespace tidegate::test
