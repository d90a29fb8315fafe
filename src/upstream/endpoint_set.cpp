#include "tidegate/upstream/endpoint_set.hpp"

#include <algorithm>
#include <set>

namespace tidegate::upstream {

namespace {

using balance::Availability;

/// Traffic stays until under 70% of the weight is usable, and then spills over in proportion. A key always
/// draws the same number for a `purpose`.
bool keeps_request(const balance::PickContext& context, std::int64_t usable, std::int64_t total,
                   std::uint64_t purpose) {
  if (usable <= 0) return false;
  if (10 * usable >= 7 * total) return true;
  const double share = static_cast<double>(usable) / (0.7 * static_cast<double>(total));
  return Random(context.hash != 0 ? ~context.hash + purpose : context.random.next()).percent(100 * share);
}

}  // namespace

void EndpointSet::arrange(std::string_view zone) {
  std::set<std::uint32_t> tiers;
  for (const Entry& entry : entries) tiers.insert(entry.instance->tier);
  if (tiers.size() > max_tiers) tiers.erase(std::next(tiers.begin(), max_tiers), tiers.end());
  for (const std::uint32_t tier : tiers) groups.insert(groups.end(), 2, {tier});
  weights = std::make_shared<Health::GroupWeights>(groups.size());

  positions.reserve(entries.size());
  for (std::size_t position = 0; position < entries.size(); ++position) {
    Entry& entry = entries[position];
    const discovery::Instance& instance = *entry.instance;
    const auto rank =
        static_cast<std::size_t>(std::distance(tiers.begin(), tiers.upper_bound(instance.tier)) - 1);
    entry.group = 2 * rank + (zone.empty() || instance.zone == zone ? 0 : 1);
    if (instance.weight > 0) groups[entry.group].members.push_back({entry.endpoint.get(), instance.weight});
    groups[entry.group].weight += instance.weight;
    positions.emplace(entry.endpoint.get(), position);
    if (settings->options->sticky) positions_by_token.emplace(entry.token, position);
  }
}

const EndpointSet::Group* EndpointSet::counterpart_in(const EndpointSet* previous, std::size_t group) const {
  if (previous == nullptr ||
      (previous->settings != settings && config::to_json(previous->settings->options->balancer) !=
                                             config::to_json(settings->options->balancer)))
    return nullptr;
  const auto near = std::ranges::find(previous->groups, groups[group].tier, &Group::tier);
  return near != previous->groups.end() ? &*near + group % 2 : nullptr;
}

bool EndpointSet::reuse_balancers(const EndpointSet* previous) {
  bool lacks_any = false;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].members.empty()) continue;
    if (const Group* old = counterpart_in(previous, i); old != nullptr && old->members == groups[i].members)
      groups[i].balancer = old->balancer;
    lacks_any |= !groups[i].balancer;
  }
  return lacks_any;
}

void EndpointSet::make_missing_balancers(const EndpointSet* previous) {
  const BalancerOptions& wanted = settings->options->balancer;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    Group& group = groups[i];
    if (group.balancer || group.members.empty()) continue;
    if (const Group* old = counterpart_in(previous, i); old != nullptr && old->balancer)
      group.balancer = old->balancer->with_members(group.members);
    if (!group.balancer) group.balancer = wanted.kind().make(group.members, wanted.hash_options);
  }
}

std::size_t EndpointSet::first_group(const balance::PickContext& context) const {
  const auto usable = [&](std::size_t group) { return (*weights)[group].of(context.availability); };
  // What the last tier with an endpoint would pass on stays there.
  std::size_t near = 0;
  for (std::size_t tier = 0; groups.size() > 2 && tier < groups.size(); tier += 2) {
    const std::int64_t in_tier = usable(tier) + usable(tier + 1);
    if (in_tier > 0) near = tier;
    if (keeps_request(context, in_tier, groups[tier].weight + groups[tier + 1].weight, tier + 1)) break;
  }
  return usable(near + 1) <= 0 || keeps_request(context, usable(near), groups[near].weight, 0) ? near
                                                                                               : near + 1;
}

const balance::Member* EndpointSet::pick_in(std::size_t group, balance::PickContext& context,
                                            std::uint32_t in_flight) const {
  const std::int64_t usable = (*weights)[group].of(context.availability);
  if (usable <= 0) return nullptr;
  if (settings->watches_load) context.load_per_weight = (in_flight + 1.0) / static_cast<double>(usable);
  return groups[group].balancer->pick(context);
}

std::optional<std::size_t> EndpointSet::pick(balance::PickContext& context,
                                             std::span<const balance::Member* const> excluded,
                                             std::uint32_t in_flight) const {
  if (groups.empty()) return std::nullopt;
  for (const Availability availability :
       {Availability::available, Availability::unprobed, Availability::ejected}) {
    context.availability = availability;
    const std::size_t first = first_group(context);
    const auto is_usable = [&](const Health::Weights& of_group) { return of_group.of(availability) > 0; };
    if (!is_usable((*weights)[first]) && std::ranges::none_of(*weights, is_usable)) continue;
    while (true) {
      const balance::Member* member = pick_in(first, context, in_flight);
      if (member == nullptr) member = pick_in(first ^ 1, context, in_flight);
      for (std::size_t group = 0; member == nullptr && group < groups.size(); ++group) {
        if (group / 2 != first / 2) member = pick_in(group, context, in_flight);
      }
      if (member != nullptr) return positions.find(member)->second;
      // A cold endpoint is better than one that was tried, and that is better than none.
      if (std::exchange(context.slow_start, 0s) == 0s &&
          std::exchange(context.avoid, excluded).size() == excluded.size())
        break;
    }
  }
  return std::nullopt;
}

bool EndpointSet::has_any_but(std::span<const balance::Member* const> excluded) const {
  return std::ranges::any_of(entries, [&](const Entry& entry) {
    return entry.instance->weight > 0 && entry.endpoint->availability != Availability::out &&
           std::ranges::find(excluded, entry.endpoint.get()) == excluded.end();
  });
}

std::optional<std::size_t> EndpointSet::find_sticky(std::uint64_t token) const {
  const auto found = positions_by_token.find(token);
  // One that awaits its first probe counts, or a gateway that has just started would move every client.
  if (found == positions_by_token.end() ||
      entries[found->second].endpoint->availability < Availability::unprobed)
    return std::nullopt;
  return found->second;
}

}  // namespace tidegate::upstream
