#include "backlog.hpp"

namespace tidegate::ratelimit {

namespace {

// Few enough that Redis answers them well within a request's timeout.
constexpr std::size_t max_in_flight = 128;
// In one interval, so that an outage with many keys does not hold up the worker.
constexpr std::size_t max_deferred = 2048;

}  // namespace

class Backlog::Sender final : public net::Job {
 public:
  Sender(Backlog& backlog, Work work) : backlog_(backlog), work_(std::move(work)) {
    backlog_.sender_ = this;
    timer_.set_after(interval());
  }
  ~Sender() override {
    backlog_.sender_ = nullptr;
    backlog_.in_flight_ = 0;
  }

  void hurry() {
    begin_round();
    wake();
  }

  void run() override {
    if (timer_.expired()) begin_round();
    for (std::size_t steps = 0; left_ > 0 && backlog_.in_flight_ < max_in_flight && deferred_ < max_deferred;
         --left_) {
      // Keys with nothing to say end at once, and many of them must not hold up the worker either.
      if (++steps > max_deferred) return wake();
      const Hash128 key = backlog_.take();
      if (!backlog_.keys_.can_reach(key)) {
        backlog_.add(key, SIZE_MAX);
        ++deferred_;
        continue;
      }
      ++backlog_.in_flight_;
      work_.send(key, lifetime_.guard([this] {
        --backlog_.in_flight_;
        wake();
      }));
    }
  }

 private:
  Duration interval() const { return backlog_.keys_.client().sync_interval; }

  void begin_round() {
    timer_.set_after(interval());
    left_ = backlog_.size() - backlog_.in_flight_;
    deferred_ = 0;
    if (net::now() < next_sweep_) return;
    next_sweep_ = net::now() + 1s;
    work_.sweep();
  }

  Backlog& backlog_;
  Work work_;
  std::size_t left_ = 0;
  std::size_t deferred_ = 0;

  Time next_sweep_{};
  net::Timer timer_{*this};
  net::Lifetime lifetime_;
};

bool Backlog::add(Hash128 key, std::size_t bound) {
  const std::lock_guard lock(lock_);
  if (waiting_.size() >= bound) return false;
  waiting_.push_back(key);
  return true;
}

std::size_t Backlog::size() const {
  const std::lock_guard lock(lock_);
  return waiting_.size() + in_flight_;
}

void Backlog::hurry() {
  if (sender_ != nullptr) sender_->hurry();
}

Hash128 Backlog::take() {
  const std::lock_guard lock(lock_);
  const Hash128 key = waiting_.front();
  waiting_.pop_front();
  return key;
}

std::shared_ptr<void> Backlog::start(Work work) {
  return std::make_shared<Sender>(*this, std::move(work));
}

}  // namespace tidegate::ratelimit
