#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "tidegate/net/event.hpp"
#include "tidegate/resilience/outcome.hpp"
#include "tidegate/upstream/endpoint.hpp"
#include "tidegate/upstream/options.hpp"

namespace tidegate::upstream {

/// Decides the availability of an upstream's endpoints, from probes, failed requests and the operator. For
/// any thread.
class Health {
 public:
  /// The weight of some endpoints, by their availability.
  struct Weights {
    std::int64_t of(balance::Availability availability) const {
      return sums[static_cast<std::size_t>(availability)].load(std::memory_order_relaxed);
    }

    std::array<std::atomic<std::int64_t>, 4> sums{};
  };
  using GroupWeights = std::vector<Weights>;

  struct ListedEndpoint {
    std::shared_ptr<Endpoint> endpoint;
    std::uint32_t weight;
    std::size_t group;
    discovery::Instance::Condition condition;
  };

  struct Report {
    std::string_view state;
    std::string cause;
  };

  /// What one process hands to the next.
  struct Saved {
    Endpoint::ProbeState probe_state = Endpoint::ProbeState::pending;
    std::string probe_cause;
    bool drained = false;
    bool ejected = false;
    Time ejected_until{};
    Duration last_ejection{};
    std::string ejection_cause;
  };

  explicit Health(std::string upstream) : upstream_(std::move(upstream)) {}

  /// From now on it keeps `weights`, which are new, up to date for the listings' groups.
  void configure(std::vector<ListedEndpoint> listings, std::shared_ptr<GroupWeights> weights,
                 const Options& options, Time now);

  bool has_any(balance::Availability availability) const { return total_.of(availability) > 0; }

  void record(Endpoint& endpoint, const resilience::Outcome& outcome, Time now) {
    using Kind = resilience::Outcome::Kind;
    if (outcome.blames_endpoint()) return count_fault(endpoint, outcome, now);
    if (outcome.kind == Kind::started || outcome.kind == Kind::success)
      clear_streaks(endpoint, outcome.kind == Kind::success);
  }
  bool awaits_probe(const Endpoint& endpoint) const;
  void set_probed(Endpoint& endpoint, bool passing, std::string_view cause, Time now);
  void set_drained(Endpoint& endpoint, bool drained, Time now);

  /// Its subscriber must see to it that `end_ejections` is called.
  const net::Event& on_ejection() const { return on_ejection_; }
  /// Returns when the next one is due.
  Time end_ejections(Time now);

  Report report(const Endpoint& endpoint) const;
  Saved save(const Endpoint& endpoint) const;
  /// A `probe_state` that is pending leaves the endpoint's own.
  void restore(Endpoint& endpoint, const Saved& saved, Time now);

 private:
  static void clear(std::atomic<std::uint32_t>& count) {
    // Reading first keeps the cache line shared while all is well.
    if (count.load(std::memory_order_relaxed) != 0) count = 0;
  }

  static void clear_streaks(Endpoint& endpoint, bool was_whole) {
    clear(endpoint.connect_failures_in_a_row);
    clear(endpoint.errors_in_a_row);
    if (was_whole) clear(endpoint.cuts_in_a_row);
  }
  void set_condition(Endpoint& endpoint, discovery::Instance::Condition condition, bool is_probed, Time now);
  void count_fault(Endpoint& endpoint, const resilience::Outcome& outcome, Time now);
  void settle(Endpoint& endpoint, std::string_view state_before, std::string_view cause, Time now);

  const std::string upstream_;
  Weights total_;
  mutable std::mutex mutex_;
  std::vector<ListedEndpoint> listings_;
  std::shared_ptr<GroupWeights> weights_;
  std::size_t weighted_count_ = 0;
  std::vector<Endpoint*> ejected_;
  std::optional<EjectionOptions> ejection_;
  net::Event on_ejection_;
};

}  // namespace tidegate::upstream
