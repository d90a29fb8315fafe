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

  enum class State { not_served, unanswered, answered };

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

  void publish(Upstreams upstreams, bool has_answer) {
    const std::lock_guard lock(mutex_);
    upstreams_.swap(upstreams);
    state_ = has_answer ? State::answered : State::unanswered;
  }

 private:
  mutable std::mutex mutex_;
  Upstreams upstreams_;
  State state_ = State::not_served;
};

}  // namespace tidegate::upstream
