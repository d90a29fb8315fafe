#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tidegate/base/random.hpp"
#include "tidegate/base/time.hpp"
#include "tidegate/config/fields.hpp"

namespace tidegate::balance {

/// How fit an endpoint is for traffic. Only the best availability that any endpoint has gets requests.
enum class Availability : std::uint8_t { out, ejected, unprobed, available };

/// A latency that jumps to each peak, and decays with time, so that a slow endpoint is tried again.
class PeakLatency {
 public:
  void observe(Duration latency, Time now);
  double seconds(Time now) const;

 private:
  double kept_share(Time now) const;

  std::atomic<double> seconds_ = 0;
  std::atomic<Time> observed_{};
};

/// What balancers know of an endpoint. It changes under them, and they never rebuild for that.
struct Member {
  bool is_warming(Time now, Duration slow_start) const {
    const Time since = warming_since.load(std::memory_order_relaxed);
    return since != Time{} && now - since < slow_start;
  }
  /// Hashing depends on this alone.
  std::string id;
  std::atomic<Availability> availability = Availability::available;
  /// When its slow start began.
  std::atomic<Time> warming_since{};
  /// Kept only for a balancer that watches load.
  std::atomic<std::uint32_t> in_flight = 0;
  PeakLatency latency;
};

struct Weighted {
  bool operator==(const Weighted&) const = default;

  Member* member;
  /// Above 0.
  std::uint32_t weight;
};

/// The inputs to one request's pick of an endpoint.
struct PickContext {
  bool accepts(const Member& member) const {
    return member.availability.load(std::memory_order_relaxed) >= availability &&
           (avoid.empty() || !avoids(member)) && (slow_start == 0s || is_warm(member));
  }

  Random& random;
  Time now{};
  std::uint64_t hash = 0;
  Availability availability = Availability::available;
  Duration slow_start{};
  /// Those that this request has tried.
  std::span<const Member* const> avoid;
  /// Requests in flight for each unit of usable weight, this one included.
  double load_per_weight = 0;

  bool avoids(const Member& member) const;
  bool is_warm(const Member& member) const;
};

/// Picks among a fixed set of endpoints. Any thread may call it.
class Balancer {
 public:
  explicit Balancer(std::vector<Weighted> members) : members_(std::move(members)) {}
  virtual ~Balancer() = default;

  /// Null if the context accepts no member.
  Member* pick(const PickContext& context) const;
  /// One for other members, that carries on from this. Null if a new one would do as well. The members of
  /// this one must still exist.
  virtual std::unique_ptr<Balancer> with_members(const std::vector<Weighted>& /*members*/) const {
    return nullptr;
  }

 protected:
  /// May give up after `max_tries` members that the context did not accept.
  virtual Member* try_pick(const PickContext& context) const = 0;
  std::size_t max_tries() const { return 64 + 8 * members_.size(); }

  const std::vector<Weighted> members_;
};

struct HashOptions {
  std::uint32_t virtual_nodes = 1000;
  std::optional<double> max_load;
  /// A prime.
  std::uint32_t table_size = 65'537;
};

struct Kind {
  std::string_view name;
  /// `members` is not empty.
  std::unique_ptr<Balancer> (*make)(std::vector<Weighted> members, const HashOptions& hash_options);
  bool hashes = false;
  bool watches_load = false;
};

/// The built-in balancers. The first is the default.
std::span<const Kind> kinds();

/// In an order that does not depend on how they were listed.
std::vector<Weighted> sorted_by_id(std::vector<Weighted> members);

/// Indexes of the members, each as often as its weight says and evenly spread: smooth weighted round robin.
/// Weights are scaled down where that would take over `max_schedule` turns.
std::vector<std::uint32_t> weighted_schedule(std::span<const Weighted> members);
inline constexpr std::size_t max_schedule = 1 << 18;
/// 64 MiB. Up to this sum of weights times `virtual_nodes`, a ring depends on its members alone.
inline constexpr std::uint64_t max_ring_points = 1 << 23;

}  // namespace tidegate::balance
