#pragma once

#include <memory>
#include <utility>

#include "tidegate/base/exception.hpp"
#include "tidegate/base/log.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::net {

/// A member for an object that hands out callbacks which may outlive it. For the owner's thread.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

  /// Wraps a function so that it does nothing once the owner has gone. Call the result on the owner's thread.
  auto guard(auto function) const {
    return [alive = token(), function = std::move(function)](auto&&... arguments) {
      if (!alive.expired()) function(std::forward<decltype(arguments)>(arguments)...);
    };
  }

  /// The same for any thread to call: the function and its arguments are posted to the owner's worker.
  /// What it throws there is logged.
  auto guard_and_post(auto function) const {
    return [mailbox = Worker::current().mailbox(), guarded = guard(std::move(function))](auto... arguments) {
      mailbox->post([guarded, ... moved = std::move(arguments)]() mutable {
        try {
          guarded(std::move(moved)...);
        } catch (...) {
          log::error("{}", describe_current_exception("a callback"));
        }
      });
    };
  }

  /// Expires with the owner, so that another thread can skip work that nobody waits for.
  std::weak_ptr<void> token() const { return alive_; }

 private:
  std::shared_ptr<void> alive_ = std::make_shared<bool>();
};

}  // namespace tidegate::net
