#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "tidegate/base/sharded.hpp"
#include "tidegate/resilience/statuses.hpp"

namespace tidegate::resilience {

struct BreakerOptions {
  void describe(config::Fields& fields);

  Duration window = 10s;
  std::uint32_t min_requests = 20;
  double error_percent = 50;
  Duration open_for = 5s;
  std::uint32_t trials = 1;
  std::optional<Duration> slow_call;
  Statuses failure_statuses{502, 503, 504};
  bool count_rejections = false;
};

/// A circuit breaker for all threads. While no call fails, it takes no lock.
class Breaker {
 public:
  enum class State : std::uint8_t { closed, open, half_open };
  enum class Force : std::uint8_t { automatic, open, closed };

  static constexpr std::array<std::string_view, 3> state_names = {"closed", "open", "half_open"};
  static constexpr std::array<std::string_view, 3> force_names = {"auto", "open", "closed"};

  /// Permission for one call. It is returned through `record` or `abandon`, once.
  struct Ticket {
    std::uint64_t phase = 0;
    /// 0 unless the call is a trial.
    std::uint64_t trial = 0;
  };

  struct Counts {
    std::uint64_t requests = 0;
    std::uint64_t failures = 0;
  };

  struct Status {
    State state;
    Force force;
    Counts window;
    std::uint64_t trips;
    Counts last_trip;
    Time last_trip_at;
    /// Until a call may pass.
    Duration retry_after;
    /// The last failure before the last trip.
    std::string last_trip_cause;
  };

  /// Called on each change of state, with its cause.
  using Observer = std::function<void(State state, std::string_view cause)>;

  explicit Breaker(Observer observer = {}) : observer_(std::move(observer)) {}

  /// Without options it stays closed, unless it is forced open.
  void configure(const std::optional<BreakerOptions>& options, Time now);
  void force(Force force);
  bool is_forced_open() const { return force_.load(std::memory_order_relaxed) == Force::open; }

  std::optional<Ticket> admit(Time now) {
    const std::uint64_t phase = phase_.load(std::memory_order_relaxed);
    return state_of(phase) == State::closed ? Ticket{phase} : admit_trial(now);
  }

  /// Whether `admit` would give a ticket. It starts no trial.
  bool would_admit(Time now);

  void record(const Ticket& ticket, bool failed, Time now, std::string_view cause = {});
  /// Takes back a success that was recorded at that time, so that the call can be recorded again.
  void retract(const Ticket& ticket, Time recorded_at, Time now);
  void abandon(const Ticket& ticket);
  Status status(Time now);
  /// Goes on where another process's breaker is. The calls in its window are not taken over.
  void restore(const Status& other);

 private:
  static constexpr std::size_t bucket_count = 10;

  /// A count for each slice of the window. Each word holds its slice's number above the count.
  class Window {
   public:
    void add(std::uint64_t slice);
    std::uint64_t total(std::uint64_t slice) const;
    void clear();

   private:
    std::array<std::atomic<std::uint64_t>, bucket_count> buckets_{};
  };

  struct Trial {
    std::uint64_t id;
    Time began;
  };

  static State state_of(std::uint64_t phase) { return static_cast<State>(phase & 3); }

  std::optional<Ticket> admit_trial(Time now);
  std::uint64_t slice_at(Time now) const;

  // These need the lock.
  State state() const { return state_of(phase_); }
  Counts counts(Time now) const;
  void advance(Time now);
  bool has_room_for_trial(Time now);
  void trip_if_over_threshold(Time now);
  void trip(Counts behind, std::string_view cause, Time now);
  void enter(State next, std::string_view cause);
  void clear_windows();

  /// The state, under a count of its changes.
  std::atomic<std::uint64_t> phase_ = 0;
  std::atomic<bool> judging_ = false;
  std::atomic<Duration> slice_width_{1s};
  /// Up to this slice there are so many failures that a success may be the call that reaches min_requests.
  std::atomic<std::uint64_t> near_trip_until_ = 0;
  Sharded<Window> successes_;

  std::mutex mutex_;
  Window failures_;
  Window retracted_;
  std::string last_failure_;
  std::optional<BreakerOptions> options_;
  std::atomic<Force> force_ = Force::automatic;
  Time opened_at_{};
  std::vector<Trial> trials_;
  std::uint64_t last_trial_ = 0;
  std::uint32_t trials_passed_ = 0;
  std::uint64_t trips_ = 0;
  Counts last_trip_;
  std::string last_trip_cause_;
  Observer observer_;
};

}  // namespace tidegate::resilience
