#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>

#include <boost/container/flat_map.hpp>

#include "tidegate/base/time.hpp"

namespace tidegate::admin {

/// What each route, upstream and limit counted in the last quarter of an hour, step by step. Past its bound
/// on memory, steps become wider and none is lost.
class TrafficHistory {
 public:
  static constexpr Duration length = 15min;
  static constexpr Duration step_length = 2s;
  static constexpr std::size_t default_max_bytes = 16 * 1024 * 1024;

  /// A route with no name stands for the requests that found none.
  enum class Kind : std::uint8_t { route, upstream, limit };
  using Subject = std::pair<Kind, std::string>;

  /// What a count is of. A number tells a status, a reason, a latency bucket or a limit's decision.
  enum class Measure : std::uint8_t {
    requests,
    failed,
    fallbacks,
    retries,
    status,
    reason,
    latency,
    decision
  };
  using Counter = std::pair<Measure, std::uint16_t>;
  using Counts = boost::container::flat_map<Counter, std::uint64_t>;
  using CountsBySubject = std::map<Subject, Counts>;

  struct Step {
    Time start;
    Time end;
    /// The most that were seen open.
    std::size_t connections = 0;
    CountsBySubject counts;
    /// Roughly what it holds, once it has ended.
    std::size_t bytes = 0;
  };

  explicit TrafficHistory(Time now, std::size_t max_bytes = default_max_bytes)
      : steps_{Step{now, now}}, max_bytes_(max_bytes) {}

  /// Adds what was counted since the last call to the present step.
  void record(const CountsBySubject& counts, std::size_t connections, Time now);

  /// Ends the present step where it was last recorded.
  void begin_step();

  /// Oldest first. The last is the present one.
  const std::deque<Step>& steps() const { return steps_; }
  std::size_t bytes() const;

  static void add(Counts& sum, const Counts& more);

 private:
  void merge_narrowest_steps();

  std::deque<Step> steps_;
  std::size_t max_bytes_;
};

}  // namespace tidegate::admin
