#include "tidegate/upstream/health.hpp"

#include <algorithm>

#include "tidegate/base/events.hpp"
#include "tidegate/base/log.hpp"

namespace tidegate::upstream {

namespace {

using balance::Availability;
using ProbeState = Endpoint::ProbeState;
using Condition = discovery::Instance::Condition;

Availability availability_of(const Endpoint& endpoint) {
  if (endpoint.drained || endpoint.condition != Condition::up || endpoint.probe_state == ProbeState::failing)
    return Availability::out;
  if (endpoint.ejected) return Availability::ejected;
  return endpoint.probe_state == ProbeState::pending ? Availability::unprobed : Availability::available;
}

std::string_view state_of(const Endpoint& endpoint) {
  constexpr std::array<std::string_view, 4> names = {"unhealthy", "ejected", "unprobed", "available"};
  return endpoint.drained || endpoint.condition == Condition::draining
             ? "drained"
             : names[static_cast<std::size_t>(availability_of(endpoint))];
}

std::string_view cause_of(Condition condition) {
  return condition == Condition::up         ? "its registry says that it is up"
         : condition == Condition::draining ? "its registry has taken it out of service"
                                            : "its registry says that it is not ready";
}

}  // namespace

void Health::configure(std::vector<ListedEndpoint> listings, std::shared_ptr<GroupWeights> weights,
                       const Options& options, Time now) {
  const std::lock_guard lock(mutex_);
  ejection_ = options.ejection;

  for (const ListedEndpoint& listing : listings) {
    Endpoint& endpoint = *listing.endpoint;
    if (!options.health_check) endpoint.probe_state = ProbeState::passing;
    if (endpoint.listed) continue;
    endpoint.condition = listing.condition;
    if (options.health_check) endpoint.probe_state = ProbeState::pending;
    if (!listings_.empty()) endpoint.warming_since = now;
  }
  for (const ListedEndpoint& listing : listings_) listing.endpoint->listed = false;
  listings_ = std::move(listings);
  ejected_.clear();
  weighted_count_ = 0;
  weights_ = std::move(weights);
  std::array<std::int64_t, 4> total{};
  for (const ListedEndpoint& listing : listings_) {
    Endpoint& endpoint = *listing.endpoint;
    endpoint.listed = true;
    endpoint.weight = listing.weight;
    endpoint.group = listing.group;
    endpoint.ejected &= ejection_.has_value();
    endpoint.availability = availability_of(endpoint);
    if (endpoint.ejected) ejected_.push_back(&endpoint);
    if (endpoint.weight > 0) ++weighted_count_;
    const auto availability = static_cast<std::size_t>(endpoint.availability.load());
    (*weights_)[endpoint.group].sums[availability] += endpoint.weight;
    total[availability] += endpoint.weight;
  }
  std::ranges::copy(total, total_.sums.begin());
  for (const ListedEndpoint& listing : listings_) {
    if (listing.condition != listing.endpoint->condition)
      set_condition(*listing.endpoint, listing.condition, options.health_check.has_value(), now);
  }
}

void Health::set_condition(Endpoint& endpoint, Condition condition, bool is_probed, Time now) {
  const std::string_view before = state_of(endpoint);
  endpoint.condition = condition;
  // It is not probed while it is out, and comes back as a new one does.
  if (is_probed) endpoint.probe_state = ProbeState::pending;
  if (condition == Condition::up) endpoint.warming_since = now;
  settle(endpoint, before, cause_of(condition), now);
}

void Health::count_fault(Endpoint& endpoint, const resilience::Outcome& outcome, Time now) {
  using Kind = resilience::Outcome::Kind;
  const bool to_connect = outcome.kind == Kind::connect_failure;
  const bool is_cut = outcome.is_cut();
  const std::lock_guard lock(mutex_);
  if (!ejection_ || !endpoint.listed || endpoint.ejected) return;
  if (!to_connect) endpoint.connect_failures_in_a_row = 0;
  ++(to_connect ? endpoint.connect_failures_in_a_row
     : is_cut   ? endpoint.cuts_in_a_row
                : endpoint.errors_in_a_row);
  const std::uint32_t streak = to_connect ? endpoint.connect_failures_in_a_row.load()
                                          : endpoint.errors_in_a_row + endpoint.cuts_in_a_row;
  if (streak < (to_connect ? ejection_->connect_failures : ejection_->errors)) return;
  if (!to_connect && 100.0 * static_cast<double>(ejected_.size() + 1) >
                         ejection_->max_percent * static_cast<double>(weighted_count_))
    return;

  const std::string_view before = state_of(endpoint);
  const bool repeats = endpoint.last_ejection > 0s && now - endpoint.ejected_until < ejection_->max_duration;
  endpoint.last_ejection =
      repeats ? std::min(2 * endpoint.last_ejection, ejection_->max_duration) : ejection_->duration;
  endpoint.ejected = true;
  endpoint.ejected_until = now + endpoint.last_ejection;
  ejected_.push_back(&endpoint);
  endpoint.ejection_cause =
      fmt::format("for {}, after {} {} in a row ({})", format_duration(endpoint.last_ejection), streak,
                  to_connect ? "connect failures" : "errors", outcome.failure.detail);
  settle(endpoint, before, endpoint.ejection_cause, now);
  on_ejection_.notify();
}

bool Health::awaits_probe(const Endpoint& endpoint) const {
  const std::lock_guard lock(mutex_);
  return endpoint.probe_state == ProbeState::pending;
}

void Health::set_probed(Endpoint& endpoint, bool passing, std::string_view cause, Time now) {
  const std::lock_guard lock(mutex_);
  if (!endpoint.listed) return;
  const std::string_view before = state_of(endpoint);
  endpoint.probe_state = passing ? ProbeState::passing : ProbeState::failing;
  endpoint.probe_cause = cause;
  settle(endpoint, before, cause, now);
}

void Health::set_drained(Endpoint& endpoint, bool drained, Time now) {
  const std::lock_guard lock(mutex_);
  const std::string_view before = state_of(endpoint);
  endpoint.drained = drained;
  // Its set is still being built.
  if (!endpoint.listed) return;
  settle(endpoint, before, drained ? "an operator drained it" : "an operator ended its drain", now);
}

Time Health::end_ejections(Time now) {
  const std::lock_guard lock(mutex_);
  Time next = never;
  std::erase_if(ejected_, [&](Endpoint* endpoint) {
    if (endpoint->ejected_until > now) {
      next = std::min(next, endpoint->ejected_until);
      return false;
    }
    const std::string_view before = state_of(*endpoint);
    endpoint->ejected = false;
    clear_streaks(*endpoint, true);
    settle(*endpoint, before, "its ejection ended", now);
    return true;
  });
  return next;
}

void Health::settle(Endpoint& endpoint, std::string_view state_before, std::string_view cause, Time now) {
  const std::string_view state = state_of(endpoint);
  if (state == state_before) return;
  const Availability from = endpoint.availability;
  const Availability to = availability_of(endpoint);
  if (to == Availability::available &&
      (from != Availability::unprobed || endpoint.warming_since.load() != Time{}))
    endpoint.warming_since = now;
  // In this order, a racing request always finds the endpoint under one availability or the other.
  const std::array all_weights = {&(*weights_)[endpoint.group], &total_};
  for (Weights* weights : all_weights) weights->sums[static_cast<std::size_t>(to)] += endpoint.weight;
  endpoint.availability = to;
  for (Weights* weights : all_weights) weights->sums[static_cast<std::size_t>(from)] -= endpoint.weight;
  endpoint.cause = cause;
  const log::Level level = to == Availability::available || to == Availability::unprobed || state == "drained"
                               ? log::Level::info
                               : log::Level::warn;
  // The first probes of a large upstream would push out every other event.
  const bool is_routine = from == Availability::unprobed && to == Availability::available;
  const std::string message =
      fmt::format("upstream {}: endpoint {} is {}: {}", upstream_, endpoint.id, state, cause);
  is_routine ? log::info("{}", message) : events::report(events::Kind::endpoint, level, message);
}

Health::Saved Health::save(const Endpoint& endpoint) const {
  const std::lock_guard lock(mutex_);
  return {endpoint.probe_state,   endpoint.probe_cause,   endpoint.drained,       endpoint.ejected,
          endpoint.ejected_until, endpoint.last_ejection, endpoint.ejection_cause};
}

void Health::restore(Endpoint& endpoint, const Saved& saved, Time now) {
  const std::lock_guard lock(mutex_);
  const std::string_view before = state_of(endpoint);
  endpoint.drained = saved.drained;
  if (saved.probe_state != ProbeState::pending) {
    endpoint.probe_state = saved.probe_state;
    endpoint.probe_cause = saved.probe_cause;
  }
  endpoint.ejected_until = saved.ejected_until;
  endpoint.last_ejection = saved.last_ejection;
  endpoint.ejection_cause = saved.ejection_cause;
  // It has been in service, so it needs no slow start.
  endpoint.warming_since = Time{};
  const bool ejects = saved.ejected && ejection_ && !std::exchange(endpoint.ejected, true);
  if (!endpoint.listed) return;
  if (ejects) ejected_.push_back(&endpoint);
  settle(endpoint, before, "it was so before the upgrade", now);
  if (ejects) on_ejection_.notify();
}

Health::Report Health::report(const Endpoint& endpoint) const {
  const std::lock_guard lock(mutex_);
  const std::string_view state = state_of(endpoint);
  if (endpoint.condition != Condition::up && !endpoint.drained)
    return {state, std::string(cause_of(endpoint.condition))};
  return {state, state == "unhealthy" ? endpoint.probe_cause
                 : state == "ejected" ? endpoint.ejection_cause
                                      : endpoint.cause};
}

}  // namespace tidegate::upstream
