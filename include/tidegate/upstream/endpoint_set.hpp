#pragma once

#include <unordered_map>
#include <vector>

#include "tidegate/upstream/endpoint_connector.hpp"
#include "tidegate/upstream/health.hpp"
#include "tidegate/upstream/upstream_settings.hpp"

namespace tidegate::upstream {

/// An upstream's endpoints at one moment. It never changes once it is published. It may be large, so a
/// request holds it only to pick from it.
struct EndpointSet {
  /// Any further ones join the last.
  static constexpr std::size_t max_tiers = 16;

  struct Entry {
    std::shared_ptr<Endpoint> endpoint;
    std::shared_ptr<const EndpointConnector> connector;
    /// It lives in `instances`.
    const discovery::Instance* instance;
    std::size_t group = 0;
    /// With `sticky`.
    std::uint64_t token = 0;
  };

  /// Each tier has two: the endpoints in the gateway's zone, or all if it has none; and then the others.
  struct Group {
    std::uint32_t tier = 0;
    std::vector<balance::Weighted> members;
    std::int64_t weight = 0;
    /// Null if there are no members.
    std::shared_ptr<const balance::Balancer> balancer;
  };

  /// Fills in the rest from the entries, but for the balancers.
  void arrange(std::string_view zone);
  /// Takes over those of `previous`, which may be null, whose members are the same. Returns whether any is
  /// still missing.
  bool reuse_balancers(const EndpointSet* previous);
  /// It may take a while, and can run on any thread.
  void make_missing_balancers(const EndpointSet* previous);

  /// The position in `entries` of the endpoint for a request. What the context avoids is picked if nothing
  /// else can be, unless it is `excluded`. It sets the context's availability and load.
  std::optional<std::size_t> pick(balance::PickContext& context,
                                  std::span<const balance::Member* const> excluded,
                                  std::uint32_t in_flight) const;
  /// Whether `pick` could find one.
  bool has_any_but(std::span<const balance::Member* const> excluded) const;
  /// The position of the endpoint that has this token, unless it is known to fail.
  std::optional<std::size_t> find_sticky(std::uint64_t token) const;

  std::shared_ptr<const UpstreamSettings> settings;
  std::shared_ptr<const discovery::Instances> instances;
  std::vector<Entry> entries;
  std::unordered_map<const balance::Member*, std::size_t> positions;
  std::unordered_map<std::uint64_t, std::size_t> positions_by_token;
  std::vector<Group> groups;
  /// For each group.
  std::shared_ptr<Health::GroupWeights> weights;
  /// How long a request may wait for the next set, if this one has no entry.
  Duration max_wait{};
  std::string_view why_empty;

 private:
  const Group* counterpart_in(const EndpointSet* previous, std::size_t group) const;
  std::size_t first_group(const balance::PickContext& context) const;
  const balance::Member* pick_in(std::size_t group, balance::PickContext& context,
                                 std::uint32_t in_flight) const;
};

}  // namespace tidegate::upstream
