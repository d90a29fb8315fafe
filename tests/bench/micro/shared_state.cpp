#include <benchmark/benchmark.h>

#include "allocations.hpp"
#include "tidegate/ratelimit/local_store.hpp"
#include "tidegate/resilience/breaker.hpp"
#include "tidegate/resilience/bulkhead.hpp"

namespace tidegate::test {

namespace {

/// A call's way through the default breaker and bulkhead.
void guards(benchmark::State& state) {
  static resilience::Breaker breaker;
  static resilience::Bulkhead bulkhead;
  const Time now = Clock::now();
  thread_shard() = static_cast<std::size_t>(state.thread_index()) % shard_count();
  if (state.thread_index() == 0) {
    breaker.configure(resilience::BreakerOptions{}, now);
    bulkhead.configure(resilience::BulkheadOptions{});
  }
  for ([[maybe_unused]] auto turn : state) {
    const auto ticket = breaker.admit(now);
    if (!ticket || !bulkhead.try_acquire()) return state.SkipWithError("refused");
    breaker.record(*ticket, false, now);
    bulkhead.release();
  }
}
// The CPU column is each thread's time for one call.
BENCHMARK(guards)->Threads(1)->Threads(2);

ratelimit::Rule rule_of(const benchmark::State& state) {
  return {static_cast<ratelimit::Algorithm>(state.range(0)), 1'000'000, 100'000, 100'000};
}

void hot_key(benchmark::State& state) {
  static std::optional<ratelimit::LocalStore> store;
  const ratelimit::Rule rule = rule_of(state);
  if (state.thread_index() == 0) store.emplace(rule.algorithm, rule.per);
  Micros now = wall_clock();
  for ([[maybe_unused]] auto turn : state)
    benchmark::DoNotOptimize(store->take(hash128("192.0.2.1"), rule, 1, now += 25, 1'000'000));
  state.SetLabel(std::string(ratelimit::algorithm_names[static_cast<std::size_t>(rule.algorithm)]));
}
BENCHMARK(hot_key)->DenseRange(0, 4)->Threads(1)->Threads(2);

/// Each request has a new key, and none turns idle.
void distinct_keys(benchmark::State& state) {
  const ratelimit::Rule rule = rule_of(state);
  const std::uint64_t before = heap_in_use();
  ratelimit::LocalStore store(rule.algorithm, rule.per);
  const Micros now = wall_clock();
  std::uint64_t key = 0;
  for ([[maybe_unused]] auto turn : state)
    benchmark::DoNotOptimize(store.take({++key, 0}, rule, 1, now, 1'000'000));
  state.counters["MB"] = static_cast<double>(heap_in_use() - before) / 1e6;
  state.counters["keys"] = static_cast<double>(store.size());
  state.SetLabel(std::string(ratelimit::algorithm_names[static_cast<std::size_t>(rule.algorithm)]));
}
BENCHMARK(distinct_keys)->Arg(0)->Arg(3)->Iterations(1'000'000);
BENCHMARK(distinct_keys)->Arg(0)->Iterations(10'000'000);

}  // namespace

}  // namespace tidegate::test
