#include "tidegate/acme/schedule.hpp"

#include <algorithm>

#include "tidegate/base/json_reader.hpp"

namespace tidegate::acme {

using Kind = Failure::Kind;

namespace {

constexpr int format_version = 1;

// Let's Encrypt allows a name five failed challenges in an hour, and these make at most that many.
constexpr auto waits_after_refusal = std::to_array<Duration>({2min, 8min, 30min, 1h, 3h, 6h});
constexpr Duration longest_wait_in_outage = 10min;

bool is_refusal(const Failure& failure) {
  return failure.kind == Kind::refusal || failure.kind == Kind::failed_challenge;
}

Duration backoff(const Failure& failure, std::int64_t outages, std::int64_t refusals) {
  if (failure.kind == Kind::rate_limit && !failure.retry_after) return 1h;
  const Duration own =
      !is_refusal(failure)
          ? std::min<Duration>(1s * (1 << std::clamp<std::int64_t>(outages - 1, 0, 16)),
                               longest_wait_in_outage)
          : waits_after_refusal[std::clamp<std::int64_t>(refusals - 1, 0, waits_after_refusal.size() - 1)];
  return std::max(own, failure.retry_after.value_or(0s));
}

}  // namespace

Micros Schedule::order_at(const Certificate* current) const {
  if (current == nullptr) return error_.empty() ? 0 : earliest_order_;
  // Whatever the advice, some time is left for tries that fail.
  const Micros renewal = window_ && advised_id_ == current->id
                             ? std::min(advised_time_, current->not_after - current->lifetime() / 20)
                             : current->not_after - current->lifetime() / 3;
  return std::max(renewal, earliest_order_);
}

Micros Schedule::ask_advice_at(const Certificate* current, Micros now) const {
  if (current == nullptr || current->id.empty() || current->not_after <= now) return INT64_MAX;
  return advised_id_ == current->id ? advice_ends_ : 0;
}

std::vector<ChallengeType> Schedule::sorted(std::vector<ChallengeType> challenges) const {
  std::stable_partition(challenges.begin(), challenges.end(),
                        [this](ChallengeType each) { return each != avoided_; });
  return challenges;
}

void Schedule::note_success(const Certificate& issued, Micros now) {
  outages_ = refusals_ = 0;
  is_rate_limited_ = false;
  error_.clear();
  // Advice that is always in the past, or a wrong clock, must not bring one order after another.
  earliest_order_ = now + std::clamp(issued.lifetime() / 20, to_micros(1s), to_micros(24h));
}

void Schedule::note_failure(const Failure& failure, std::optional<ChallengeType> tried,
                            const std::vector<ChallengeType>& choices, Micros now) {
  const bool is_challenge = failure.kind == Kind::failed_challenge && tried;
  const bool has_untried = is_challenge && refusals_ == 0 && choices.size() > 1;
  ++(is_refusal(failure) ? refusals_ : outages_);
  is_rate_limited_ = failure.kind == Kind::rate_limit;
  // The second challenge is tried at once, and that try counts as the first.
  const std::int64_t rounds = refusals_ - (is_challenge && choices.size() > 1 ? 1 : 0);
  earliest_order_ = now + (has_untried ? 0 : to_micros(backoff(failure, outages_, rounds)));
  if (is_challenge) avoided_ = tried;
  error_ = failure.what();
}

void Schedule::note_advice(const Certificate& current, const Advice& advice, double chance, Micros now) {
  if (std::exchange(advised_id_, current.id) != current.id) window_.reset();
  advice_ends_ = now + to_micros(advice.good_for);
  // A new draw at each look would favour the start of the window.
  if (!advice.window || advice.window == window_) return;
  const Advice::Window& window = window_.emplace(*advice.window);
  advised_time_ = window.start + static_cast<Micros>(chance * static_cast<double>(window.end - window.start));
}

std::string Schedule::text() const {
  return json_object([&](JsonWriter& json) {
           json.member("version", format_version);
           json.member("settings", settings_);
           json.member("outages", outages_);
           json.member("refusals", refusals_);
           json.member("rate_limited", is_rate_limited_);
           json.member("earliest_order", format_timestamp(earliest_order_));
           json.nullable("error", error_);
           if (avoided_)
             json.member("avoided_challenge", challenge_names[static_cast<std::size_t>(*avoided_)]);
           if (advised_id_.empty()) return;
           json.key("advice").object([&] {
             json.member("certificate", advised_id_);
             json.member("ends", format_timestamp(advice_ends_));
             if (!window_) return;
             json.member("window_start", format_timestamp(window_->start));
             json.member("window_end", format_timestamp(window_->end));
             json.member("renewal", format_timestamp(advised_time_));
           });
         }) +
         "\n";
}

Schedule Schedule::parse(std::string_view text, std::string settings, bool has_tried) {
  const boost::json::value root = parse_json(without_bom(text));
  if (integer_at(root, {"version"}) != format_version)
    throw config::Invalid("it is damaged, or of an unknown version");
  const auto time_at = [&](std::initializer_list<std::string_view> path) {
    return parse_timestamp(text_at(root, path)).value_or(0);
  };
  const auto count_at = [&](std::string_view name) {
    return std::clamp<std::int64_t>(integer_at(root, {name}).value_or(0), 0, INT32_MAX);
  };
  Schedule schedule(std::move(settings));
  schedule.is_rate_limited_ = value_at(root, {"rate_limited"}) == true;
  // Gateways of a fleet whose settings differ would otherwise end each other's waits without end.
  if (has_tried || schedule.is_rate_limited_ || text_at(root, {"settings"}) == schedule.settings_) {
    schedule.outages_ = count_at("outages");
    schedule.refusals_ = count_at("refusals");
    schedule.earliest_order_ = time_at({"earliest_order"});
    schedule.error_ = printable(text_at(root, {"error"}));
    if (const std::string_view name = text_at(root, {"avoided_challenge"}); !name.empty())
      schedule.avoided_ = static_cast<ChallengeType>(config::Choice{challenge_names}.index_of(name));
  }
  schedule.advised_id_ = text_at(root, {"advice", "certificate"});
  schedule.advice_ends_ = time_at({"advice", "ends"});
  schedule.advised_time_ = time_at({"advice", "renewal"});
  if (schedule.advised_time_ != 0)
    schedule.window_ = {time_at({"advice", "window_start"}), time_at({"advice", "window_end"})};
  return schedule;
}

}  // namespace tidegate::acme
