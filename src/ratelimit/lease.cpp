#include "tidegate/ratelimit/lease.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tidegate::ratelimit {

void Lease::advance(const Rule& rule, Micros now) {
  view_.advance(rule, now);
  if (!rule.is_bucket()) unreported_.spent.advance(rule, now);
  if (now >= withheld_until_) withheld_ = 0;
}

Decision Lease::take(const Rule& rule, std::int64_t cost, Micros now, std::int64_t gateways) {
  advance(rule, now);
  if (now >= expires_) weight_ = static_cast<float>(gateways);
  if (unreported_.demand == 0) first_asked_ = now;
  unreported_.demand += cost;
  const std::int64_t room = rule.capacity() - view_.level(rule, now);
  if (room - withheld_ < cost) {
    const Micros wait = std::max(view_.time_to(rule, rule.capacity() - cost, now), withheld_until_ - now);
    return {false, 0, wait, 0, view_.at};
  }
  if (rule.is_bucket() && unreported_.spent.used == 0) unreported_.spent.at = now;
  unreported_.spent.used += cost;
  const double charge = static_cast<double>(cost) * weight_ + owed_;
  view_.used += static_cast<std::int64_t>(charge);
  owed_ = static_cast<float>(charge - std::floor(charge));
  return {true, room - cost, view_.time_to_reset(rule, cost, now), 0, view_.at};
}

void Lease::refund(const Rule& rule, std::int64_t cost, Micros charged_at) {
  view_.refund(rule, std::llround(static_cast<double>(cost) * weight_), charged_at);
  Usage& spent = unreported_.spent;
  if (!rule.is_bucket()) spent.advance(rule, charged_at);
  if (rule.is_bucket() && spent.used == 0) spent.at = charged_at;
  // A charge that has been reported already leaves these below 0.
  if (rule.is_bucket() || charged_at >= spent.at) {
    spent.used -= cost;
  } else if (rule.keeps_previous() && charged_at == rule.window_before(spent.at)) {
    spent.part -= cost;
  }
}

Lease::Report Lease::report(const Rule& rule, Micros now, Micros interval, std::int64_t gateways) {
  advance(rule, now);
  // A flood that began late in the interval will fill the next one. A lone request says nothing of that.
  const Micros span = std::clamp(now - first_asked_, interval / 8, interval);
  const double beyond_first =
      static_cast<double>(unreported_.demand - 1) * static_cast<double>(interval) / static_cast<double>(span);
  if (unreported_.demand > 0) unreported_.demand = 1 + std::llround(beyond_first);
  unreported_.gateways = gateways;
  return std::exchange(unreported_, {});
}

void Lease::settle(const Rule& rule, const Grant& grant, Micros now) {
  weight_ = static_cast<float>(whole_share) / static_cast<float>(std::max<std::int64_t>(grant.share, 1));
  const auto weighted = [&](std::int64_t amount) -> std::int64_t {
    return std::llround(static_cast<double>(amount) * weight_);
  };
  view_ = grant.usage;
  const std::int64_t room = rule.capacity() - view_.level(rule, std::min(now, view_.at + rule.per));
  withheld_ = std::max<std::int64_t>(room - (grant.amount < 0 ? grant.amount : weighted(grant.amount)), 0);
  expires_ = withheld_until_ = grant.expires;
  if (rule.algorithm == Algorithm::fixed_window)
    withheld_until_ = std::min(expires_, rule.window_end(view_.at));
  advance(rule, now);
  view_.used = std::max<std::int64_t>(view_.used + weighted(unreported_.spent.used), 0);
}

void Lease::reset(const Rule& rule, Micros now) {
  advance(rule, now);
  view_.reset(rule);
  unreported_.spent.reset(rule);
  withheld_ = 0;
}

}  // namespace tidegate::ratelimit
