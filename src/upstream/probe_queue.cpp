#include "probe_queue.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tidegate/net/descriptors.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::upstream {

namespace {

constexpr int batch_size = 8;
constexpr Duration batch_interval = 1ms;

}  // namespace

void ProbeQueue::Permit::request() {
  if (granted_ || is_linked()) return;
  auto& queue = net::Worker::local<ProbeQueue>();
  queue.waiting_.push_back(*this);
  queue.wake();
}

void ProbeQueue::Permit::end() {
  if (!std::exchange(granted_, false)) return;
  auto& queue = net::Worker::local<ProbeQueue>();
  --queue.running_;
  queue.wake();
}

ProbeQueue::ProbeQueue()
    : max_running_(std::clamp<std::size_t>(net::raise_descriptor_limit() / 4, 1, 4096)) {}

double ProbeQueue::next_phase() {
  return 1 - std::exchange(phase_, std::fmod(phase_ + std::numbers::phi, 1));
}

void ProbeQueue::run() {
  const auto can_grant = [&] { return !waiting_.empty() && running_ < max_running_; };
  if (net::now() >= next_batch_) {
    for (int i = 0; i < batch_size && can_grant(); ++i) {
      Permit& permit = waiting_.front();
      waiting_.pop_front();
      permit.granted_ = true;
      permit.probe_.wake();
      ++running_;
      next_batch_ = net::now() + batch_interval;
    }
  }
  timer_.set(can_grant() ? next_batch_ : never);
}

}  // namespace tidegate::upstream
