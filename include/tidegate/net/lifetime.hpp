#pragma once

#include <memory>
#include <utility>

namespace tidegate::net {

/// A member for an object that hands out callbacks which may outlive it.
class Lifetime {
 public:
  /// Wraps a function so that it does nothing once the owner has gone. It must run on the owner's thread.
  auto guard(auto function) const {
    return [alive = std::weak_ptr(alive_), function = std::move(function)](auto&&... arguments) mutable {
      if (!alive.expired()) function(std::forward<decltype(arguments)>(arguments)...);
    };
  }

 private:
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace tidegate::net
