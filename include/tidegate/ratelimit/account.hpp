#pragma once

#include <memory>
#include <optional>

#include "tidegate/base/hash.hpp"
#include "tidegate/ratelimit/scripts.hpp"

namespace tidegate::ratelimit {

/// One gateway's record of a key that Redis decides on: how it last stood there, and what Redis has yet to be
/// told. Calls that overlap share an epoch, and none is made while anything is owed.
class Account {
 public:
  /// A booking as it is sent, each time alike, until Redis confirms it.
  struct Bill {
    std::int64_t epoch;
    Booking booking;
  };

  struct Known {
    std::int64_t level;
    Micros at;
  };

  struct Queueing {
    Hash128 key;
    /// Whether the backlog has it.
    bool is_queued = false;
  };

  /// Gives the call's epoch.
  std::int64_t begin_call(const Rule& rule);
  /// `charged` is what the call is to have charged: less than 0 for a refund, and 0 for an unanswered take.
  void end_call(std::int64_t charged, bool is_answered);
  /// `decided_at` is on Redis's clock, since replies to several workers come in any order.
  void learn(const Rule& rule, const Decision& decision, Micros decided_at);
  /// Takes a refund off what is known.
  void forget(std::int64_t cost);
  /// How the key stood in Redis, once after each `learn`.
  std::optional<Known> take_known();

  /// For a request that was admitted without Redis, and for its refund.
  void add_admitted(const Rule& rule, std::int64_t cost, Micros now);
  void remove_admitted(const Rule& rule, std::int64_t cost, Micros charged_at);
  /// For a refund that cannot be sent now.
  void add_refund(std::int64_t cost);

  bool owes() const { return debt_ != nullptr; }
  /// Nothing while a call is under way, whose outcome belongs in it.
  std::optional<Bill> next_bill(const Rule& rule, Micros now);
  void confirm(std::int64_t bill_epoch);
  /// For an account that owes.
  Queueing& queueing() { return debt_->queueing; }

  void advance(const Rule& rule, Micros now);
  std::int64_t level(const Rule& rule, Micros now) const;
  static bool has_history(const Rule& /*rule*/) { return false; }

 private:
  struct Debt {
    Usage admitted;
    bool is_in_doubt = false;
    Queueing queueing;
    std::optional<Bill> sent;
  };

  Debt& debt();
  void drop_empty_debt();

  std::unique_ptr<Debt> debt_;
  std::int64_t epoch_ = 0;
  std::int64_t confirmed_ = 0;
  Micros learned_at_ = 0;
  std::int32_t known_level_ = 0;
  std::int32_t calls_ : 31 = 0;
  bool has_news_ : 1 = false;
};

}  // namespace tidegate::ratelimit
