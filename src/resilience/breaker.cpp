#include "tidegate/resilience/breaker.hpp"

#include <utility>

#include <fmt/format.h>

namespace tidegate::resilience {

void BreakerOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.add("window", window, Span{10ms, 24h}, "How far back calls are counted.");
  fields.add("min_requests", min_requests, Integer{1, 1'000'000'000},
             "The fewest calls in the window that can open it.");
  fields.add("error_percent", error_percent, Real{0.01, 100},
             "It opens when at least this share of them failed.");
  fields.add("open_for", open_for, Span{1ms, 24h},
             "How long it refuses calls before it lets trials through.");
  fields.add("trials", trials, Integer{1, 1000}, "Calls let through when half-open. All must succeed.");
  fields.add("slow_call", slow_call, Or{"off", Span{}},
             "A response head later than this counts as a failure.");
  fields.add("failure_statuses", failure_statuses, Statuses::Format{}, "Statuses that count as failures.");
  fields.add("count_rejections", count_rejections, Boolean{}, "Whether a full bulkhead counts as a failure.");
}

void Breaker::Window::add(std::uint64_t slice) {
  std::atomic<std::uint64_t>& bucket = buckets_[slice % bucket_count];
  const std::uint64_t stamp = slice << 32;
  std::uint64_t word = bucket.load(std::memory_order_relaxed);
  while (!bucket.compare_exchange_weak(word, ((word ^ stamp) >> 32 == 0 ? word : stamp) + 1)) {
  }
}

std::uint64_t Breaker::Window::total(std::uint64_t slice) const {
  std::uint64_t sum = 0;
  for (const auto& bucket : buckets_) {
    const std::uint64_t word = bucket.load();
    // Another thread's clock may be one slice ahead.
    if (static_cast<std::uint32_t>(slice + 1 - (word >> 32)) <= bucket_count) sum += word & UINT32_MAX;
  }
  return sum;
}

void Breaker::Window::clear() {
  for (auto& bucket : buckets_) bucket = 0;
}

std::uint64_t Breaker::slice_at(Time now) const {
  return now.time_since_epoch() / slice_width_.load(std::memory_order_relaxed);
}

void Breaker::configure(const std::optional<BreakerOptions>& options, Time now) {
  const std::lock_guard lock(mutex_);
  if (options && options->window / bucket_count != slice_width_.load()) {
    slice_width_ = options->window / bucket_count;
    clear_windows();
  }
  options_ = options;
  judging_ = options_ && force_ == Force::automatic;
  if (!options_ && force_ == Force::automatic && state() != State::closed)
    enter(State::closed, "it was turned off");
  if (judging_ && state() == State::closed) trip_if_over_threshold(now);
}

void Breaker::force(Force force) {
  const std::lock_guard lock(mutex_);
  if (force_.exchange(force) == force) return;
  judging_ = options_ && force_ == Force::automatic;
  enter(force == Force::open ? State::open : State::closed,
        force == Force::automatic ? "an operator released it" : "an operator forced it");
}

std::optional<Breaker::Ticket> Breaker::admit_trial(Time now) {
  const std::lock_guard lock(mutex_);
  advance(now);
  if (state() == State::closed) return Ticket{phase_};
  if (!has_room_for_trial(now)) return std::nullopt;
  trials_.push_back({++last_trial_, now});
  return Ticket{phase_, last_trial_};
}

bool Breaker::has_room_for_trial(Time now) {
  if (state() == State::open) return false;
  std::erase_if(trials_, [&](const Trial& trial) { return now - trial.began >= options_->open_for; });
  return trials_.empty() || trials_.size() + trials_passed_ < options_->trials;
}

bool Breaker::would_admit(Time now) {
  if (state_of(phase_.load(std::memory_order_relaxed)) == State::closed) return true;
  const std::lock_guard lock(mutex_);
  advance(now);
  return state() == State::closed || has_room_for_trial(now);
}

void Breaker::record(const Ticket& ticket, bool failed, Time now, std::string_view cause) {
  if (!judging_.load(std::memory_order_relaxed) || ticket.phase != phase_.load(std::memory_order_relaxed))
    return;
  if (ticket.trial == 0 && !failed) {
    const std::uint64_t slice = slice_at(now);
    successes_.local().add(slice);
    if (slice >= near_trip_until_.load()) return;
  }
  const std::lock_guard lock(mutex_);
  if (!judging_ || ticket.phase != phase_) return;
  if (failed) last_failure_ = cause;
  if (ticket.trial == 0) {
    if (failed) failures_.add(slice_at(now));
    return trip_if_over_threshold(now);
  }
  std::erase_if(trials_, [&](const Trial& trial) { return trial.id == ticket.trial; });
  if (failed) return trip({trials_passed_ + 1, 1}, "trials", now);
  if (++trials_passed_ >= options_->trials)
    enter(State::closed, fmt::format("{0} of {0} trials succeeded", trials_passed_));
}

void Breaker::retract(const Ticket& ticket, Time recorded_at, Time now) {
  const std::lock_guard lock(mutex_);
  if (ticket.trial == 0 && ticket.phase == phase_ && slice_at(now) - slice_at(recorded_at) < bucket_count)
    retracted_.add(slice_at(recorded_at));
}

void Breaker::abandon(const Ticket& ticket) {
  if (ticket.trial == 0) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(trials_, [&](const Trial& trial) { return trial.id == ticket.trial; });
}

Breaker::Status Breaker::status(Time now) {
  const std::lock_guard lock(mutex_);
  advance(now);
  const Duration open_for = options_.value_or(BreakerOptions{}).open_for;
  const Duration left = state() != State::open  ? Duration{}
                        : force_ == Force::open ? open_for
                                                : opened_at_ + open_for - now;
  return {state(), force_, counts(now), trips_, last_trip_, opened_at_, left, last_trip_cause_};
}

void Breaker::restore(const Status& other) {
  const std::lock_guard lock(mutex_);
  force_ = other.force;
  judging_ = options_ && force_ == Force::automatic;
  trips_ = other.trips;
  last_trip_ = other.last_trip;
  last_trip_cause_ = other.last_trip_cause;
  opened_at_ = other.last_trip_at;
  if (other.state != State::closed && (judging_ || force_ == Force::open))
    enter(State::open, "it was open before the upgrade");
}

Breaker::Counts Breaker::counts(Time now) const {
  const std::uint64_t slice = slice_at(now);
  std::uint64_t successes = 0;
  successes_.for_each([&](const Window& window) { successes += window.total(slice); });
  successes -= std::min(successes, retracted_.total(slice));
  return {successes + failures_.total(slice), failures_.total(slice)};
}

void Breaker::advance(Time now) {
  if (state() == State::open && judging_ && now - opened_at_ >= options_->open_for)
    enter(State::half_open, "it was open for " + format_duration(options_->open_for));
}

void Breaker::trip_if_over_threshold(Time now) {
  const auto reaches_percent = [&](std::uint64_t failures, std::uint64_t requests) {
    return 100 * static_cast<double>(failures) >= options_->error_percent * static_cast<double>(requests);
  };
  // This is stored before the successes are summed, so a racing success is either counted or comes here
  // itself.
  const bool could_trip = reaches_percent(failures_.total(slice_at(now)), options_->min_requests);
  near_trip_until_ = could_trip ? slice_at(now) + bucket_count : 0;
  if (!could_trip) return;
  const Counts seen = counts(now);
  if (seen.requests < options_->min_requests) return;
  if (reaches_percent(seen.failures, seen.requests))
    return trip(seen, "calls in " + format_duration(options_->window), now);
  near_trip_until_ = 0;
}

void Breaker::trip(Counts behind, std::string_view cause, Time now) {
  ++trips_;
  last_trip_ = behind;
  opened_at_ = now;
  last_trip_cause_ = last_failure_;
  enter(State::open, fmt::format("{} of {} {} failed{}{}", behind.failures, behind.requests, cause,
                                 last_failure_.empty() ? "" : "; the last: ", last_failure_));
}

void Breaker::enter(State next, std::string_view cause) {
  phase_ = ((phase_ | 3) + 1) | static_cast<std::uint64_t>(next);
  trials_.clear();
  trials_passed_ = 0;
  clear_windows();
  if (observer_) observer_(next, cause);
}

void Breaker::clear_windows() {
  failures_.clear();
  retracted_.clear();
  successes_.for_each([](Window& window) { window.clear(); });
  near_trip_until_ = 0;
}

}  // namespace tidegate::resilience
