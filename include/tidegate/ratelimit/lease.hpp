#pragma once

#include <cstdlib>

#include "tidegate/ratelimit/usage.hpp"

namespace tidegate::ratelimit {

/// One gateway's view of a key that several share. It decides alone between settlements: holding a third of
/// the allowance, it charges its view three times for each request.
class Lease {
 public:
  /// The input to settle.lua.
  struct Report {
    /// What was admitted: by window, or for a bucket since `at`.
    Usage spent;
    /// What is asked for in one interval, refusals included.
    std::int64_t demand = 0;
    std::int64_t gateways = 1;
  };
  /// Its reply.
  struct Grant {
    Usage usage;
    /// This gateway's part of what is freed from here on, out of `whole_share`.
    std::int64_t share = 0;
    /// How much of the room that there is now it may take. Below 0, what all must first wait to be freed.
    std::int64_t amount = 0;
    /// After that, the other gateways no longer count this one.
    Micros expires = 0;
  };
  static constexpr std::int64_t whole_share = 1'000'000;

  /// Without a grant in force, it takes an equal part among the `gateways`.
  Decision take(const Rule& rule, std::int64_t cost, Micros now, std::int64_t gateways);
  void refund(const Rule& rule, std::int64_t cost, Micros charged_at);

  Report report(const Rule& rule, Micros now, Micros interval, std::int64_t gateways);
  void settle(const Rule& rule, const Grant& grant, Micros now);

  void advance(const Rule& rule, Micros now);
  std::int64_t level(const Rule& rule, Micros now) const {
    return std::max(view_.level(rule, now), std::abs(unreported_.spent.used));
  }

  bool has_history(const Rule& rule) const { return unreported_.spent.has_history(rule); }
  /// Drops what it has not reported, and what it knows of the others.
  void reset(const Rule& rule, Micros now);

  /// Whether it is waiting to be settled.
  bool queued = false;

 private:
  Usage view_;
  Report unreported_;
  Micros first_asked_ = 0;
  /// Room that other gateways hold, and until when.
  std::int64_t withheld_ = 0;
  Micros withheld_until_ = 0;
  Micros expires_ = 0;
  float weight_ = 1;
  /// The fraction of a charge that is not yet in the view.
  float owed_ = 0;
};

}  // namespace tidegate::ratelimit
