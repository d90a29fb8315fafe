#pragma once

#include "tidegate/acme/certificate.hpp"
#include "tidegate/acme/renewal_query.hpp"

namespace tidegate::acme {

/// When one name's next order is due. It is stored, so that a restart and a fleet keep to it. It does no I/O.
class Schedule {
 public:
  /// `settings` stands for those whose change is worth another try at once.
  explicit Schedule(std::string settings = {}) : settings_(std::move(settings)) {}

  /// A backoff that was stored under other settings is dropped, unless it is a rate limit's or these settings
  /// have been tried. Throws config::Invalid.
  static Schedule parse(std::string_view text, std::string settings, bool has_tried);
  std::string text() const;

  /// `current` is null if there is none.
  Micros order_at(const Certificate* current) const;
  /// INT64_MAX if the authority is not to be asked again.
  Micros ask_advice_at(const Certificate* current, Micros now) const;
  /// With the one that is to be tried first at the front.
  std::vector<ChallengeType> sorted(std::vector<ChallengeType> challenges) const;
  /// Of the last order. Empty if that succeeded.
  const std::string& error() const { return error_; }

  void note_success(const Certificate& issued, Micros now);
  /// `tried` is the challenge that was answered, and `choices` are all that can be.
  void note_failure(const Failure& failure, std::optional<ChallengeType> tried,
                    const std::vector<ChallengeType>& choices, Micros now);
  /// `chance` is from 0 to 1, and picks the time within the window.
  void note_advice(const Certificate& current, const Advice& advice, double chance, Micros now);

 private:
  std::string settings_;
  /// In a row.
  std::int64_t outages_ = 0;
  std::int64_t refusals_ = 0;
  Micros earliest_order_ = 0;
  bool is_rate_limited_ = false;
  std::string error_;
  /// The one that failed last.
  std::optional<ChallengeType> avoided_;

  /// The certificate that the rest is about.
  std::string advised_id_;
  std::optional<Advice::Window> window_;
  Micros advised_time_ = 0;
  Micros advice_ends_ = 0;
};

}  // namespace tidegate::acme
