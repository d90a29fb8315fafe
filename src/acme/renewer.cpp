#include "renewer.hpp"

#include <algorithm>
#include <cmath>

#include "tidegate/acme/order.hpp"
#include "tidegate/base/events.hpp"
#include "tidegate/base/hash.hpp"
#include "tidegate/base/random.hpp"

namespace tidegate::acme {

namespace {

/// Between looks at the storage. It also bounds what a step of the clock can delay.
constexpr Duration longest_sleep = 10s;
constexpr Duration sleep_while_storage_fails = 5s;
constexpr Duration sleep_while_locked_out = 1s;

constexpr auto about_certificates = events::Kind::certificate;

}  // namespace

void Renewer::start(Context& context) {
  context_ = &context;
  schedule_ = Schedule(context.settings);
  has_unsaved_certificate_ = has_unsaved_schedule_ = has_tried_ = is_ordering_ = false;
  task_.start(run());
}

Task<> Renewer::run() {
  for (;;) {
    const bool has_read = co_await synchronize();
    has_loaded_ = true;
    if (context_->may_order && next_work() <= wall_clock() && (has_read || is_urgent()))
      co_await work_if_free();
    const Duration longest = storage_error_.empty() ? longest_sleep : sleep_while_storage_fails;
    const Micros left =
        context_->may_order ? std::min(next_work() - wall_clock(), to_micros(longest)) : to_micros(longest);
    const Duration span = left > 0 ? Duration(left * 1us) : sleep_while_locked_out;
    co_await wakeup_.sleep_for(span);
  }
}

Task<bool> Renewer::synchronize() {
  Storage& storage = *context_->storage;
  bool has_read = false;
  try {
    // The certificate is written first, so a schedule never speaks of one that is not seen.
    const std::string schedule = co_await storage.read(name_ + ".json");
    const std::string pem = co_await storage.read(name_ + ".pem");
    has_read = true;
    if (!has_unsaved_certificate_) take_certificate(pem);
    if (!has_unsaved_schedule_) take_schedule(schedule);
    if (current() != nullptr && current()->pem != pem) co_await storage.write(name_ + ".pem", current()->pem);
    has_unsaved_certificate_ = false;
    if (has_unsaved_schedule_) co_await storage.write(name_ + ".json", schedule_.text());
    has_unsaved_schedule_ = false;
    co_await context_->authority->synchronize_account();
    note_storage({});
  } catch (const StorageError& error) {
    note_storage(error.what());
  }
  co_return has_read;
}

void Renewer::take_certificate(const std::string& stored) {
  if (stored.empty() || (current() != nullptr && current()->pem == stored)) return;
  try {
    offer(Certificate::parse(stored, name_, context_->storage->place_of(name_ + ".pem")),
          context_->directory);
  } catch (const config::Invalid& invalid) {
    if (std::exchange(reported_damage_, hash64(stored)) != hash64(stored))
      events::warn(about_certificates, "acme: {}: {}, and will be replaced", name_, invalid.what());
  }
}

void Renewer::take_schedule(const std::string& stored) {
  try {
    schedule_ = stored.empty() ? Schedule(context_->settings)
                               : Schedule::parse(stored, context_->settings, has_tried_);
  } catch (const config::Invalid& invalid) {
    log::warn("acme: {} is replaced: {}", context_->storage->place_of(name_ + ".json"), invalid.what());
    has_unsaved_schedule_ = true;
  }
}

void Renewer::offer(Certificate certificate, const std::string& directory) {
  if (current() != nullptr && (directory != directory_ || !certificate.may_replace(*current()))) return;
  served_.set(name_, certificate.context);
  events::info(about_certificates, "acme: {} has a certificate that expires at {}", name_,
               format_timestamp(certificate.not_after));
  certificate_ = std::move(certificate);
  directory_ = directory;
}

Task<> Renewer::work_if_free() {
  if (context_->storage->locks().size() >= max_at_work) co_return;
  const std::shared_ptr<Lock> lock = co_await context_->storage->try_lock(name_);
  if (!lock) co_return;
  // Another gateway may have done the work just before.
  const bool has_read = co_await synchronize();
  if (!lock->fault.empty()) note_storage(lock->fault);
  if ((!has_read || !lock->fault.empty()) && !is_urgent()) co_return;
  if (schedule_.ask_advice_at(current(), wall_clock()) <= wall_clock()) co_await ask_advice();
  if (schedule_.order_at(current()) <= wall_clock()) co_await order(lock);
  co_await synchronize();
  is_ordering_ = false;
}

Task<> Renewer::ask_advice() {
  const Certificate asked_about = *current();
  RenewalQuery query(context_->directory, asked_about.id);
  Advice advice;
  try {
    co_await context_->authority->converse(query);
    advice = query.advice();
  } catch (const Failure& failure) {
    log::info("acme: {}: no advice on renewal: {}", name_, failure.what());
    if (failure.kind == Failure::Kind::outage) advice.good_for = 10min;
    advice.good_for = std::max(advice.good_for, failure.retry_after.value_or(0s));
  }
  schedule_.note_advice(asked_about, advice, std::ldexp(static_cast<double>(thread_random().next()), -64),
                        wall_clock());
  has_unsaved_schedule_ = true;
}

Task<> Renewer::order(std::shared_ptr<Lock> lock) {
  Authority& authority = *context_->authority;
  const Authority::Present present_here = [this, lock](Challenge challenge) {
    return present(lock, std::move(challenge));
  };
  std::optional<Order> order;
  std::optional<Failure> failure;
  try {
    Account account = co_await authority.account(is_urgent());
    // A stop or an upgrade may have begun meanwhile, and would not have waited.
    if (!context_->may_order) co_return;
    is_ordering_ = true;
    order.emplace(context_->directory, std::move(account),
                  Order::Wish{name_, schedule_.sorted(context_->challenges),
                              current() != nullptr ? current()->id : ""});
    co_await authority.converse(*order, present_here);
    if (order->certificate().not_after <= wall_clock())
      throw Failure(Failure::Kind::refusal, "the new certificate has expired by this machine's clock");
    // It is the newest, whatever its dates say.
    certificate_.reset();
    offer(order->certificate(), context_->directory);
    schedule_.note_success(order->certificate(), wall_clock());
    has_unsaved_certificate_ = true;
    ++issued_;
  } catch (const Failure& thrown) {
    failure = thrown;
  } catch (const std::exception& error) {
    failure.emplace(Failure::Kind::refusal, error.what());
  }
  has_unsaved_schedule_ = has_tried_ = true;
  lock->challenge.reset();
  context_->publish_answers();
  if (!failure) co_return;

  ++failed_;
  if (failure->kind == Failure::Kind::unknown_account) authority.forget_account_url();
  // A certificate may have been issued, and quick tries would use up the allowance of those.
  if (order && order->has_sent_request()) {
    if (failure->kind != Failure::Kind::rate_limit) failure->kind = Failure::Kind::refusal;
    if (failure->retry_after) failure->retry_after = std::max<Duration>(*failure->retry_after, 10min);
  }
  schedule_.note_failure(*failure, order ? order->challenge() : std::nullopt, context_->challenges,
                         wall_clock());
  events::warn(about_certificates, "acme: the order for {} failed: {}; the next is at {}", name_,
               failure->what(), format_timestamp(std::max(schedule_.order_at(current()), wall_clock())));
}

Task<> Renewer::present(std::shared_ptr<Lock> lock, Challenge challenge) const {
  lock->challenge = std::move(challenge);
  context_->publish_answers();
  co_await context_->storage->share_challenges();
}

void Renewer::note_storage(std::string error) {
  if (!error.empty() && storage_error_.empty())
    events::warn(about_certificates, "acme: the storage fails for {}: {}", name_, error);
  storage_error_ = std::move(error);
}

const Certificate* Renewer::current() const {
  return certificate_ && directory_ == context_->directory ? &*certificate_ : nullptr;
}

Micros Renewer::next_work() const {
  return std::min(schedule_.order_at(current()), schedule_.ask_advice_at(current(), wall_clock()));
}

bool Renewer::is_urgent() const {
  return certificate_ && certificate_->not_after - wall_clock() < certificate_->lifetime() / 6;
}

NameReport Renewer::report() const {
  return {name_,
          certificate_ ? std::optional(certificate_->not_after) : std::nullopt,
          std::max(schedule_.order_at(current()), wall_clock()),
          schedule_.error(),
          storage_error_,
          issued_,
          failed_};
}

std::optional<Manager::Saved> Renewer::save() const {
  if (!certificate_) return std::nullopt;
  return Manager::Saved{name_, directory_, certificate_->pem};
}

}  // namespace tidegate::acme
