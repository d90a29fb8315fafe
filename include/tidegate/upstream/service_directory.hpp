#pragma once

#include <memory>
#include <mutex>

#include "tidegate/upstream/upstream.hpp"

namespace tidegate::upstream {

/// The upstreams that exist for one catalog's services. For any thread. It lasts across reloads.
class ServiceDirectory {
 public:
  /// By service.
  using Upstreams = std::map<std::string, std::shared_ptr<Upstream>, std::less<>>;

  /// Once there is an answer, it stays `answered`.
  enum class State { not_served, waiting, failing, answered };

  struct Found {
    State state;
    /// Null if there is no such service.
    std::shared_ptr<Upstream> upstream;
  };

  Found find(std::string_view service) const {
    const std::lock_guard lock(mutex_);
    const auto found = upstreams_.find(service);
    return {state_, found != upstreams_.end() ? found->second : nullptr};
  }

  Upstreams all() const {
    const std::lock_guard lock(mutex_);
    return upstreams_;
  }

  State state() const { return state_; }

  void publish(Upstreams upstreams, State state) {
    const std::lock_guard lock(mutex_);
    upstreams_.swap(upstreams);
    state_ = state;
    published_.notify();
  }

  const net::Event& published() const { return published_; }

 private:
  mutable std::mutex mutex_;
  Upstreams upstreams_;
  std::atomic<State> state_ = State::not_served;
  net::Event published_;
};

}  // namespace tidegate::upstream
