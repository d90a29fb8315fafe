#include "tidegate/ratelimit/account.hpp"

#include <algorithm>
#include <utility>

namespace tidegate::ratelimit {

namespace {

/// A log's entries are booked as one, so what is owed of it is only a count that fades.
Rule counting_rule(Rule rule) {
  if (rule.algorithm == Algorithm::sliding_log) rule.algorithm = Algorithm::sliding_window;
  return rule;
}

}  // namespace

Account::Debt& Account::debt() {
  if (!debt_) debt_ = std::make_unique<Debt>();
  return *debt_;
}

void Account::drop_empty_debt() {
  if (!debt_->sent && !debt_->is_in_doubt && debt_->admitted.used == 0 && debt_->admitted.part == 0)
    debt_.reset();
}

std::int64_t Account::begin_call(const Rule& rule) {
  if (calls_ == 0 && scripts::needs_receipts(rule)) epoch_ = scripts::next_epoch();
  ++calls_;
  return epoch_;
}

void Account::end_call(std::int64_t charged, bool is_answered) {
  // The key was evicted meanwhile, and this is a new account.
  if (calls_ == 0) return;
  confirmed_ += charged;
  if (!is_answered && epoch_ != 0) debt().is_in_doubt = true;
  if (--calls_ == 0 && !(debt_ && debt_->is_in_doubt)) epoch_ = confirmed_ = 0;
}

void Account::learn(const Rule& rule, const Decision& decision, Micros decided_at) {
  if (decided_at < learned_at_ || rule.limit == unlimited) return;
  const std::int64_t level = std::clamp<std::int64_t>(rule.capacity() - decision.remaining, 0, max_limit);
  known_level_ = static_cast<std::int32_t>(
      decided_at == learned_at_ ? std::max<std::int64_t>(level, known_level_) : level);
  learned_at_ = decided_at;
  has_news_ = true;
}

void Account::forget(std::int64_t cost) {
  known_level_ -= static_cast<std::int32_t>(std::min<std::int64_t>(cost, known_level_));
}

std::optional<Account::Known> Account::take_known() {
  if (!has_news_) return std::nullopt;
  has_news_ = false;
  return Known{known_level_ + (debt_ ? debt_->admitted.used : 0), learned_at_};
}

void Account::add_admitted(const Rule& rule, std::int64_t cost, Micros now) {
  Usage& admitted = debt().admitted;
  admitted.advance(counting_rule(rule), now);
  admitted.used += cost;
}

void Account::remove_admitted(const Rule& rule, std::int64_t cost, Micros charged_at) {
  if (!debt_ || debt_->admitted.used < cost) return add_refund(cost);
  debt_->admitted.refund(counting_rule(rule), cost,
                         rule.algorithm == Algorithm::sliding_log ? debt_->admitted.at : charged_at);
}

void Account::add_refund(std::int64_t cost) {
  confirmed_ -= cost;
  debt().is_in_doubt = true;
}

std::optional<Account::Bill> Account::next_bill(const Rule& rule, Micros now) {
  if (debt_->sent || calls_ > 0) return debt_->sent;
  Usage admitted = std::exchange(debt_->admitted, {});
  admitted.advance(counting_rule(rule), now);
  if (rule.algorithm == Algorithm::sliding_log) admitted.used = admitted.level(counting_rule(rule), now);
  debt_->is_in_doubt = false;
  return debt_->sent =
             Bill{scripts::next_epoch(), {admitted, std::exchange(epoch_, 0), std::exchange(confirmed_, 0)}};
}

void Account::confirm(std::int64_t bill_epoch) {
  if (!debt_ || !debt_->sent || debt_->sent->epoch != bill_epoch) return;
  debt_->sent.reset();
  drop_empty_debt();
}

void Account::advance(const Rule& rule, Micros now) {
  if (!debt_) return;
  debt_->admitted.advance(counting_rule(rule), now);
  drop_empty_debt();
}

std::int64_t Account::level(const Rule& rule, Micros now) const {
  if (calls_ > 0 || debt_) return std::max<std::int64_t>(rule.capacity(), 1);
  // The local store holds what has been taken from here.
  if (!has_news_) return 0;
  if (rule.algorithm == Algorithm::fixed_window)
    return rule.window_start(now) <= learned_at_ ? known_level_ : 0;
  const std::int64_t spans = rule.is_bucket() ? known_level_ / rule.limit + 1 : 2;
  return (now - learned_at_) / rule.per < spans ? known_level_ : 0;
}

}  // namespace tidegate::ratelimit
